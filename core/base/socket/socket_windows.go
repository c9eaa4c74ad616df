package socket

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"os/user"
	"strings"

	"github.com/Microsoft/go-winio"
)

// Listen opens a named pipe that only the current user may connect to.
func Listen(name string) (net.Listener, error) {
	me, err := user.Current()
	if err != nil {
		return nil, err
	}
	return winio.ListenPipe(address(name), &winio.PipeConfig{SecurityDescriptor: "D:P(A;;GA;;;" + me.Uid + ")"})
}

func Dial(ctx context.Context, name string) (net.Conn, error) {
	return winio.DialPipeContext(ctx, address(name))
}

func address(name string) string {
	sum := sha256.Sum256([]byte(strings.ToLower(name)))
	return fmt.Sprintf(`\\.\pipe\mcpproxy-%x`, sum[:12])
}
