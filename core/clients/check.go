package clients

import (
	"context"
	"errors"
	"fmt"

	"mcpproxy/core/api"
	"mcpproxy/core/config"
)

// CheckConnection says why the entry of a connected client would not reach the core.
func CheckConnection(ctx context.Context, core *api.Client, state State) error {
	a, err := locate(ctx, core)
	if err != nil {
		return err
	}
	src, err := readSource(state.Path, state.ID)
	if err != nil {
		return err
	}
	if src.turnsOff(ourEntry, nil) {
		return errTurnedOff
	}
	entry, err := src.translate(sourceEntry{node: src.root.Get(state.serversKey, ourEntry)})
	if err != nil {
		return fmt.Errorf("its entry is faulty: %w", err)
	}
	if entry.Transport() == config.Stdio && isAnchored(entry.Command) && !exists(entry.Command) {
		return fmt.Errorf("it starts %s, which is no longer there", entry.Command)
	}
	if entry.Transport() != config.Stdio && !isProxyURL(entry.URL, a.listen) {
		return fmt.Errorf("it uses %s, but MCPProxy listens on %s", entry.Masked().URL, a.listen)
	}
	active, err := hasToken(ctx, core, state.ID)
	if err == nil && !active {
		err = errors.New("it has no active token of its own")
	}
	return err
}
