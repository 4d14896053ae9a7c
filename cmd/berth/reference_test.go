package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

// The generators are tests so that the binary does not carry them.
var (
	updateReference = flag.Bool("update-reference", false, "rewrite docs/commands.md")
	manDirectory    = flag.String("man", "", "keep the man pages in this `directory`")
)

func TestCommandReference(t *testing.T) {
	const path = "../../docs/commands.md"
	want := reference(newRootCommand(new(app)))
	if *updateReference {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := udiff.Unified(path, "the code", string(got), want); diff != "" {
		t.Errorf("the reference is stale; run \"make reference\"\n%s", diff)
	}
}

func TestManPages(t *testing.T) {
	root := newRootCommand(new(app))
	root.DisableAutoGenTag = true
	dir := cmp.Or(*manDirectory, t.TempDir())
	if err := doc.GenManTree(root, &doc.GenManHeader{Source: "berth", Manual: "berth manual"}, dir); err != nil {
		t.Fatal(err)
	}
	for _, cmd := range leaves(root) {
		page, err := os.ReadFile(filepath.Join(dir, strings.ReplaceAll(cmd.CommandPath(), " ", "-")+".1"))
		if err != nil || !strings.Contains(string(page), cmd.Short) {
			t.Errorf("%s has no page with its summary: %v\n%s", cmd.CommandPath(), err, page)
		}
	}
}

// reference describes each command. One that shares flags with an earlier command points there.
func reference(root *cobra.Command) string {
	var page strings.Builder
	fmt.Fprintf(&page, "# Commands\n\n<!-- Generated from the code by \"make reference\". -->\n\n```text\n%s\n```\n\n", root.Long)
	page.WriteString("| Command | What it does |\n|---|---|\n")
	commands := slices.DeleteFunc(leaves(root), func(cmd *cobra.Command) bool { return cmd.Parent().Name() == "completion" })
	for _, cmd := range commands {
		fmt.Fprintf(&page, "| %s | %s |\n", link(cmd), tableText(cmd.Short))
	}
	page.WriteString("| `berth completion SHELL` | Print the completion script for bash, zsh, fish or powershell |\n")
	page.WriteString("\n## Flags of every command\n")
	described := map[string]*cobra.Command{}
	page.WriteString(flagTable(root, described))
	for _, cmd := range commands {
		fmt.Fprintf(&page, "\n## %s\n\n", cmd.CommandPath())
		if cmd.Long != "" {
			page.WriteString(cmd.Long + "\n\n")
		}
		if len(cmd.Aliases) > 0 {
			fmt.Fprintf(&page, "Also called `%s`.\n\n", strings.Join(cmd.Aliases, "`, `"))
		}
		fmt.Fprintf(&page, "```text\n%s\n```\n", strings.TrimSpace(strings.TrimSuffix(cmd.UseLine(), " [flags]")+"\n\n"+cmd.Example))
		page.WriteString(flagTable(cmd, described))
	}
	return page.String()
}

func leaves(cmd *cobra.Command) []*cobra.Command {
	if !cmd.HasSubCommands() {
		return []*cobra.Command{cmd}
	}
	var all []*cobra.Command
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			all = append(all, leaves(sub)...)
		}
	}
	return all
}

// flagTable lists a command's flags. described holds, for each row, the command that first had it.
func flagTable(cmd *cobra.Command, described map[string]*cobra.Command) string {
	var (
		rows, text string
		earlier    []*cobra.Command
		shared     = map[*cobra.Command][]string{}
	)
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.AddFlagSet(cmd.LocalFlags())
	flags.AddFlagSet(cmd.InheritedFlags())
	flags.VisitAll(func(f *pflag.Flag) {
		row := flagRow(f)
		switch first := described[row]; {
		case f.Hidden, first == cmd.Root():
		case first == nil:
			described[row] = cmd
			rows += row
		default:
			if shared[first] == nil {
				earlier = append(earlier, first)
			}
			shared[first] = append(shared[first], "`--"+f.Name+"`")
		}
	})
	if rows != "" {
		text = "\n| Flag | Meaning |\n|---|---|\n" + rows
	}
	for _, first := range earlier {
		text += fmt.Sprintf("\nAs in %s: %s.\n", link(first), strings.Join(shared[first], ", "))
	}
	return text
}

func flagRow(f *pflag.Flag) string {
	argument, usage := pflag.UnquoteUsage(f)
	name := strings.TrimSpace("--" + f.Name + " " + argument)
	if f.Shorthand != "" {
		name = "-" + f.Shorthand + ", " + name
	}
	if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, f.DefValue) {
		usage += " (default " + f.DefValue + ")"
	}
	return fmt.Sprintf("| `%s` | %s |\n", name, tableText(usage))
}

func link(cmd *cobra.Command) string {
	return fmt.Sprintf("[`%s`](#%s)", cmd.CommandPath(), strings.ReplaceAll(cmd.CommandPath(), " ", "-"))
}

func tableText(text string) string {
	return strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`, "\n", " ").Replace(text)
}
