package main

import "errors"

// dataFormat is the value of an -o flag that takes json or yaml.
type dataFormat string

func (f *dataFormat) String() string { return string(*f) }
func (*dataFormat) Type() string     { return "format" }

func (f *dataFormat) Set(value string) error {
	if value != "json" && value != "yaml" {
		return errors.New("use json or yaml")
	}
	*f = dataFormat(value)
	return nil
}
