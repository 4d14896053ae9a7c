package render

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"berth.dev/berth/bundles/module"
)

// SettingsCUE prints a module's settings as the CUE definition #Config.
func SettingsCUE(settings []module.Setting) string {
	var text strings.Builder
	text.WriteString("#Config: {\n")
	open := 1
	closeTo := func(depth int) {
		for ; open > depth; open-- {
			text.WriteString(strings.Repeat("\t", open-1) + "}\n")
		}
	}
	for _, setting := range settings {
		closeTo(len(setting.Path))
		indent, label := strings.Repeat("\t", open), setting.Path[len(setting.Path)-1]
		if setting.Doc != "" {
			fmt.Fprintf(&text, "%s// %s\n", indent, setting.Doc)
		}
		fmt.Fprintf(&text, "%s%s: %s", indent, label, cmp.Or(setting.Type, "{"))
		if setting.Type == "" {
			open++
		} else if setting.Default != "" && setting.Default != setting.Type && !strings.HasPrefix(setting.Type, "*"+setting.Default+" ") {
			text.WriteString(" // default: " + setting.Default)
		}
		text.WriteString("\n")
	}
	closeTo(0)
	return text.String()
}

// WithSettingsTable returns a Markdown document with a table of the settings in
// its section Configuration, in place of the first table there. A document
// without that section gets one at its end.
func WithSettingsTable(document string, settings []module.Setting) string {
	table := settingsTable(settings)
	heading := regexp.MustCompile(`(?m)^(#+) Configuration[ \t\r]*$`).FindStringSubmatchIndex(document)
	if heading == nil {
		return strings.TrimLeft(strings.TrimRight(document, "\n")+"\n\n## Configuration\n\n", "\n") + table
	}
	start, end := heading[1], len(document)
	if next := regexp.MustCompile(fmt.Sprintf(`\n#{1,%d} `, heading[3]-heading[2])).FindStringIndex(document[start:]); next != nil {
		end = start + next[0]
	}
	if old := regexp.MustCompile(`(?m)(^\|.*\n?)+`).FindStringIndex(document[start:end]); old != nil {
		return document[:start+old[0]] + table + document[start+old[1]:]
	}
	return strings.TrimRight(document[:end], "\n") + "\n\n" + table + document[end:]
}

func settingsTable(settings []module.Setting) string {
	prose := strings.NewReplacer("|", `\|`, "<", "&lt;")
	var table strings.Builder
	table.WriteString("| Key | Type | Default | Description |\n|---|---|---|---|\n")
	for _, setting := range settings {
		if setting.Type != "" || setting.Doc != "" {
			fmt.Fprintf(&table, "| %s | %s | %s | %s |\n",
				codeCell(strings.Join(setting.Path, ": ")+":"), codeCell(cmp.Or(setting.Type, "{...}")), codeCell(setting.Default), prose.Replace(setting.Doc))
		}
	}
	return table.String()
}

// codeCell puts text in more backticks than it holds in a row.
func codeCell(text string) string {
	if text == "" {
		return ""
	}
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + strings.ReplaceAll(text, "|", `\|`) + fence
}
