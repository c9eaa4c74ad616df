package catalog

import (
	"crypto/sha256"
	"encoding/base32"
	"strings"
)

const (
	// maxDirectName is the longest tool name that the common model APIs accept.
	maxDirectName = 64
	separator     = "__"
	// digestMark comes before the digest in a name that had to be changed.
	digestMark = "_-"
	// digestLength gives 60 bits, too many for a server to search for another tool's name.
	digestLength = 12
)

// DirectName is the name of a server's tool on the endpoints that list every tool: server__tool.
//
// It fits [A-Za-z0-9_-]{1,64} and depends on nothing but the pair, so no tool loses its name,
// or the permissions that a client keeps under it, when other tools come and go.
// A pair that does not fit, or that another pair could spell too, ends in a digest.
func DirectName(server, tool string) string {
	name := server + separator + tool
	safe := strings.Map(safeRune, name)
	splitsBack := strings.Index(name, separator) == len(server)
	if safe == name && splitsBack && len(name) <= maxDirectName && !endsInDigest(name) {
		return name
	}
	sum := sha256.Sum256([]byte(server + "\x00" + tool))
	digest := strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:digestLength])

	// The tool's name tells a model more than the server's, so the server's is cut first.
	const room, serverShare = maxDirectName - len(separator) - len(digestMark) - digestLength, 16
	server, tool = strings.Map(safeRune, server), strings.Map(safeRune, tool)
	server = server[:min(len(server), max(serverShare, room-len(tool)))]
	tool = tool[:min(len(tool), room-len(server))]
	return server + separator + tool + digestMark + digest
}

func endsInDigest(name string) bool {
	return len(name) > digestLength && strings.HasSuffix(name[:len(name)-digestLength], digestMark)
}

func safeRune(r rune) rune {
	if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
		return r
	}
	return '_'
}
