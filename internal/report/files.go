package report

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"berth.dev/berth/internal/report/render"
)

// Reports hold nothing secret, and CI systems often collect them as another user.
const (
	fileMode      = 0o644
	directoryMode = 0o755
)

// encoderFor returns nil for a file whose extension names no format.
func encoderFor(file string) func(outcome) ([]byte, error) {
	switch strings.ToLower(filepath.Ext(file)) {
	case ".xml":
		return func(o outcome) ([]byte, error) { return render.JUnit(o.results, o.failure) }
	case ".md", ".markdown":
		return func(o outcome) ([]byte, error) { return []byte(o.markdown()), nil }
	case ".json":
		return func(o outcome) ([]byte, error) { return encode(o.document, formatJSON) }
	}
	return nil
}

func checkReportFile(file string) error {
	if encoderFor(file) == nil {
		return fmt.Errorf("--report %q: end the name in .xml (JUnit), .md or .json", file)
	}
	info, err := os.Stat(file)
	if err == nil && info.IsDir() {
		return fmt.Errorf("--report %q is a directory: name a file", file)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("--report: %w: name a file that can be written", err)
	}
	return nil
}

func (p *Printer) writeFiles(o outcome) error {
	var failures []error
	for _, file := range p.options.Files {
		if err := writeFile(file, o); err != nil {
			failures = append(failures, fmt.Errorf("writing the report: %w: give --report a file that can be written", err))
		}
	}
	return errors.Join(failures...)
}

func writeFile(file string, o outcome) error {
	data, err := encoderFor(file)(o)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file), directoryMode); err != nil {
		return err
	}
	return os.WriteFile(file, data, fileMode)
}
