package gui

import (
	"cmp"
	"context"

	"fyne.io/fyne/v2"

	"mcpproxy/core/policy"
	"mcpproxy/gui/kit"
	"mcpproxy/gui/view"
)

var accessLabels = map[policy.AccessMode]struct{ label, hint string }{
	policy.AccessAllow:    {"Allow", "Calls go through, unless another rule of the policy stops them"},
	policy.AccessAsk:      {"Ask before writes", "Reads go through; writes wait for you on the Approvals page"},
	policy.AccessReadOnly: {"Read-only", "Reads go through; writes are refused"},
}

// accessChooser sets how freely agents may use a server. The core keeps the choice as a rule in policy.yaml.
type accessChooser struct {
	root    *fyne.Container
	buttons map[policy.AccessMode]*kit.Button
	server  string
	loader  loader
}

func newAccessChooser(w *Window) *accessChooser {
	c := &accessChooser{root: kit.Bar(4, kit.NewText("Calls", kit.Small, view.Muted)), buttons: map[policy.AccessMode]*kit.Button{}, loader: loader{w: w}}
	for _, mode := range policy.AccessModes {
		c.buttons[mode] = kit.NewButton(kit.Outlined, accessLabels[mode].label, nil, func() {
			server := c.server
			w.act(server+": "+accessLabels[mode].label, func(ctx context.Context) error { return w.client.SetAccess(ctx, server, mode) })
		})
		c.root.Objects = append(c.root.Objects, c.buttons[mode])
	}
	return c
}

func (c *accessChooser) load(server string) {
	c.server = server
	fetch(&c.loader, c.loader.w.client.Policy, func(status policy.Status) {
		for mode, button := range c.buttons {
			button.Active, button.Off, button.Hint = mode == cmp.Or(status.Access[server], policy.AccessAllow), status.Signed, accessLabels[mode].hint
			if status.Signed {
				button.Hint = "The policy is signed, so it can only be changed by signing a new one"
			}
			button.Refresh()
		}
	})
}
