package secrets

import (
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"

	"github.com/zalando/go-keyring"
)

// longestItem fits Windows' 2,560 bytes and the command line of macOS. A longer secret is kept in parts.
var longestItem = func() int {
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		return 2500
	}
	return math.MaxInt
}()

// The item of a secret in parts holds indexFormat. It is written last, so a secret is replaced whole or not at all.
const (
	indexFormat = "mcpproxy-parts %s %d"
	partMark    = ":part:"
	mostParts   = 400
)

// partsOf returns the names of the parts that an item points to, if any.
func partsOf(name, item string) (parts []string) {
	var edition string
	var count int
	if _, err := fmt.Sscanf(item, indexFormat, &edition, &count); err == nil {
		for i := range min(count, mostParts) {
			parts = append(parts, fmt.Sprint(name, partMark, edition, ":", i))
		}
	}
	return parts
}

func getItem(name string) (string, error) {
	item, err := keyring.Get(service, name)
	parts := partsOf(name, item)
	if parts == nil {
		return item, err
	}
	var value strings.Builder
	for _, part := range parts {
		text, err := keyring.Get(service, part)
		if errors.Is(err, keyring.ErrNotFound) {
			return "", errors.New("a part of the secret is missing, so set it again")
		} else if err != nil {
			return "", err
		}
		value.WriteString(text)
	}
	return value.String(), nil
}

func setItem(name, value string) error {
	old, _ := keyring.Get(service, name)
	item := value
	if len(value) > longestItem || partsOf(name, value) != nil {
		pieces := slices.Collect(slices.Chunk([]byte(value), min(longestItem, len(value))))
		if len(pieces) > mostParts {
			return keyring.ErrSetDataTooBig
		}
		item = fmt.Sprintf(indexFormat, rand.Text()[:8], len(pieces))
		for i, part := range partsOf(name, item) {
			if err := keyring.Set(service, part, string(pieces[i])); err != nil {
				return errors.Join(err, deleteParts(name, item))
			}
		}
	}
	if err := keyring.Set(service, name, item); err != nil {
		return errors.Join(err, deleteParts(name, item))
	}
	return deleteParts(name, old)
}

func deleteItem(name string) error {
	item, err := keyring.Get(service, name)
	if err == nil {
		err = deleteParts(name, item)
	}
	if err != nil {
		return err
	}
	return keyring.Delete(service, name)
}

func deleteParts(name, item string) error {
	for _, part := range partsOf(name, item) {
		if err := keyring.Delete(service, part); err != nil && !errors.Is(err, keyring.ErrNotFound) {
			return err
		}
	}
	return nil
}

func listItems() ([]string, error) {
	names, err := keyring.ListUsers(service)
	return slices.DeleteFunc(names, func(name string) bool { return strings.Contains(name, partMark) }), err
}
