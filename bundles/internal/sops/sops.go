// Package sops decrypts files in memory with the user's own sops, so that every
// key service that sops knows works. The ciphertext goes to its standard input
// and the plaintext comes from its standard output.
package sops

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"berth.dev/berth/bundles/internal/program"
)

// format is how sops stored a file, by the name of its --input-type.
type format string

const (
	notEncrypted format = ""
	yamlFormat   format = "yaml"
	jsonFormat   format = "json"
	dotenvFormat format = "dotenv"
	iniFormat    format = "ini"
	// binaryFormat is a file that is encrypted as a whole, such as CUE or a key.
	binaryFormat format = "binary"
)

const ciphertextPrefix = "ENC[AES256_GCM,"

// Plaintext is the content of a file.
type Plaintext struct {
	// Data is what "sops decrypt" prints, or the file itself if it is not encrypted.
	Data []byte
	// Secrets are the values that were encrypted, sorted. No output may show them.
	Secrets []string

	format format
}

// WasEncrypted reports whether Data came from sops.
func (p Plaintext) WasEncrypted() bool { return p.format != notEncrypted }

// IsWholeFile reports whether data was encrypted as a whole, so that not even
// its keys can be read.
func IsWholeFile(name string, data []byte) bool { return formatOf(name, data) == binaryFormat }

// Decrypt returns the content of the file with the given name and data. It
// starts sops only if the file is encrypted. The caller names the file in an error.
func Decrypt(ctx context.Context, name string, data []byte) (Plaintext, error) {
	stored := formatOf(name, data)
	if stored == notEncrypted {
		return Plaintext{Data: data}, nil
	}
	// Git may have changed the line ends of the ciphertext, which sops does not expect.
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	plain, err := program.Call{
		Name: "sops", Args: []string{"decrypt", "--input-type", string(stored), "--output-type", string(stored)}, Stdin: bytes.NewReader(data),
	}.Output(ctx)
	if failure, ok := errors.AsType[*program.ExitError](err); ok {
		// sops follows a missing key with a lecture on key groups, and may quote a malformed one.
		failure.Message, _, _ = strings.Cut(failure.Message, " Recovery failed because")
		failure.Message = regexp.MustCompile(`(?i)AGE-SECRET-KEY-\w+`).ReplaceAllString(failure.Message, "***")
		err = fmt.Errorf("%w; check that sops 3.10 or later has a key for the file, as with 'sops decrypt'", failure)
	}
	if err != nil {
		return Plaintext{}, fmt.Errorf("cannot decrypt: %w", err)
	}
	return Plaintext{Data: plain, Secrets: secretsIn(stored, data, plain), format: stored}, nil
}

// formatOf finds sops' metadata in data. It goes by the content, since a pipe has
// no extension and secret.yaml.enc has the wrong one.
func formatOf(name string, data []byte) format {
	if !bytes.Contains(data, []byte(ciphertextPrefix)) {
		return notEncrypted
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(data, &fields) == nil {
		var metadata struct{ MAC string }
		switch {
		case json.Unmarshal(fields["sops"], &metadata) != nil || metadata.MAC == "":
			return notEncrypted
		case len(fields) == 2 && bytes.HasPrefix(fields["data"], []byte(`"`)) && !strings.EqualFold(filepath.Ext(name), ".json"):
			return binaryFormat
		}
		return jsonFormat
	}
	for _, candidate := range []struct {
		format  format
		pattern string
	}{
		{yamlFormat, `(?ms)^sops:.*^\s+mac: ["']?ENC\[`},
		{dotenvFormat, `(?m)^sops_mac=ENC\[`},
		{iniFormat, `(?ms)^\[sops\].*^mac\s*= ENC\[`},
	} {
		if regexp.MustCompile(candidate.pattern).Match(data) {
			return candidate.format
		}
	}
	return notEncrypted
}
