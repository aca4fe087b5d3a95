// Retrygen writes a decorator that runs the methods of an interface under retry
// policies. It is meant for go generate:
//
//	//go:generate go tool retrygen -type Store
//
// That writes store_retry.go, which declares:
//
//	type StorePolicies struct{ Get, Put *retry.Policy }
//	func NewRetryingStore(next Store, policy *retry.Policy, overrides StorePolicies) Store
//
// A method is retried if it takes a context.Context and its last result is an
// error. Any other passes through. For an interface of another package, declare
// an alias of it and name that.
//
// Usage:
//
//	retrygen -type NAME[,NAME...] [-output FILE] [DIRECTORY]
package main

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"go/token"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

func main() { os.Exit(run(os.Args[1:], os.Stderr)) }

// run returns the exit status.
func run(args []string, stderr io.Writer) int {
	flags := flag.NewFlagSet("retrygen", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.Usage = func() {
		fmt.Fprintln(stderr, "usage: retrygen -type NAME[,NAME...] [-output FILE] [DIRECTORY]")
		flags.PrintDefaults()
	}
	var names []string
	flags.Func("type", "the `names` of interfaces in the package, with commas between", func(list string) error {
		for _, name := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		return nil
	})
	output := flags.String("output", "", "the name of the `file` to write in the package (default NAME_retry.go)")
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
		return 2
	case len(names) == 0 || flags.NArg() > 1:
		flags.Usage()
		return 2
	}

	file := cmp.Or(*output, strings.ToLower(names[0])+"_retry.go")
	if err := generate(cmp.Or(flags.Arg(0), "."), file, names, stderr); err != nil {
		fmt.Fprintln(stderr, "retrygen:", err)
		return 1
	}
	return 0
}

// generate writes the decorators of the named interfaces to a file in dir, and
// a line to notices for each method whose default is not the common policy.
func generate(dir, file string, names []string, notices io.Writer) error {
	for _, name := range names {
		if !token.IsIdentifier(name) {
			return fmt.Errorf("%q is not a plain name; for another package's interface, or an instance of a generic one, declare an alias (type Name = %s) and name that", name, name)
		}
	}
	file = filepath.Clean(file)
	if filepath.Base(file) != file || filepath.Ext(file) != ".go" {
		return fmt.Errorf("-output is %q, and must be the name of a .go file, with no directory: the decorator goes in its interface's package", file)
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("%q is not a directory; to name several interfaces, write -type A,B with no space", dir)
	}
	path := filepath.Join(dir, file)
	switch old, err := os.ReadFile(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case len(old) > 0 && !bytes.Contains(old, []byte(header)):
		return fmt.Errorf("%s was not written by retrygen; choose another name with -output", path)
	}

	pkg, err := load(dir, file)
	if err != nil {
		return err
	}
	model, err := describe(pkg, names)
	if err != nil {
		return err
	}
	source, err := render(model)
	if err != nil {
		return err
	}
	for _, d := range model.Decorators {
		for _, m := range d.Methods {
			if m.Caveat != "" {
				fmt.Fprintf(notices, "retrygen: %s.%s %s.\n", d.Interface, m.Name, m.Caveat)
			}
		}
	}
	return os.WriteFile(path, source, 0o666)
}
