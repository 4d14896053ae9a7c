package fetch

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
)

const algorithm = "sha256:"

// Digest returns the digest of data.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return algorithm + hex.EncodeToString(sum[:])
}

// readBlob returns content by its digest, unless it is missing or damaged.
func (c *Client) readBlob(digest string) ([]byte, bool) {
	if digest == "" || CheckDigestForm(digest) != nil {
		return nil, false
	}
	data, err := c.readFile(blobName(digest))
	return data, err == nil && Digest(data) == digest
}

func (c *Client) writeBlob(data []byte) { c.writeFile(blobName(Digest(data)), data) }

func blobName(digest string) string { return "blobs/" + strings.TrimPrefix(digest, algorithm) }

func (c *Client) path(name string) (string, error) {
	if c.CacheDir != "" {
		return filepath.Join(c.CacheDir, name), nil
	}
	base, err := os.UserCacheDir()
	return filepath.Join(base, "berth", name), err
}

func (c *Client) readFile(name string) ([]byte, error) {
	path, err := c.path(name)
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// writeFile puts a file in place whole. A failure only costs a later run a download.
func (c *Client) writeFile(name string, data []byte) {
	path, err := c.path(name)
	if err != nil || os.MkdirAll(filepath.Dir(path), 0o700) != nil {
		return
	}
	temporary := path + ".tmp-" + rand.Text()
	if os.WriteFile(temporary, data, 0o600) != nil || os.Rename(temporary, path) != nil {
		_ = os.Remove(temporary)
	}
}
