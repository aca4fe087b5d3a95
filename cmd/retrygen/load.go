package main

import (
	"errors"
	"fmt"
	"go/types"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/tools/go/packages"
)

// A source is the package whose interfaces are decorated. It need not compile:
// its code may call a decorator that is not written yet, or hold a stale one.
type source struct {
	*packages.Package
	output string // the name of the file to write
}

func load(dir, output string) (source, error) {
	mode := packages.NeedName | packages.NeedFiles | packages.NeedImports | packages.NeedTypes | packages.NeedSyntax
	pkgs, err := packages.Load(&packages.Config{Dir: dir, Mode: mode}, ".")
	if err != nil {
		return source{}, err
	}
	if len(pkgs) == 0 {
		return source{}, fmt.Errorf("found no Go package in %s; it must be inside a module", dir)
	}
	s := source{pkgs[0], output}
	if len(s.Syntax) == 0 {
		return source{}, s.withErrors(fmt.Errorf("found no Go package in %s", dir))
	}
	return s, nil
}

// withErrors adds the package's own errors to err, which they may explain.
func (s source) withErrors(err error) error {
	errs := []error{err}
	for _, e := range s.Errors {
		errs = append(errs, e)
	}
	return errors.Join(errs...)
}

// declared returns what the package calls name, or nil. It leaves out the file
// that is about to be replaced.
func (s source) declared(name string) types.Object {
	object := s.Types.Scope().Lookup(name)
	if object == nil || filepath.Base(s.Fset.Position(object.Pos()).Filename) == s.output {
		return nil
	}
	return object
}

// lookUp returns the interface called name, if a decorator in this package can
// implement it, and its type parameters.
func (s source) lookUp(name string) (*types.Interface, *types.TypeParamList, error) {
	object := s.declared(name)
	if object == nil {
		for _, other := range s.Types.Scope().Names() {
			if strings.EqualFold(other, name) && s.declared(other) != nil {
				return nil, nil, fmt.Errorf("package %s declares no %s; did you mean %s?", s.Name, name, other)
			}
		}
		return nil, nil, s.withErrors(fmt.Errorf("package %s declares no %s outside its tests", s.Name, name))
	}
	if isBroken(object.Type()) {
		return nil, nil, s.withErrors(fmt.Errorf("%s does not compile", name))
	}
	iface, isInterface := object.Type().Underlying().(*types.Interface)
	if _, isType := object.(*types.TypeName); !isType || !isInterface {
		return nil, nil, fmt.Errorf("%s is not an interface", name)
	}
	if !iface.IsMethodSet() {
		return nil, nil, fmt.Errorf("%s is a type constraint, which no decorator can implement", name)
	}
	for m := range iface.Methods() {
		if !m.Exported() && m.Pkg() != s.Types {
			return nil, nil, fmt.Errorf("%s has the unexported method %s, which only package %s can implement", name, m.Name(), m.Pkg().Name())
		}
		if hidden := unexportedType.FindString(types.TypeString(m.Type(), s.markForeign)); hidden != "" {
			return nil, nil, fmt.Errorf("%s.%s uses the unexported type %s, which package %s cannot name", name, m.Name(), hidden[1:], s.Name)
		}
	}
	if generic, ok := object.Type().(interface{ TypeParams() *types.TypeParamList }); ok {
		return iface, generic.TypeParams(), nil
	}
	return iface, nil, nil
}

// markForeign is a types.Qualifier that puts a NUL before other packages' names,
// for unexportedType to find. Nothing else in a type's text holds one.
func (s source) markForeign(pkg *types.Package) string {
	if pkg == s.Types {
		return ""
	}
	return "\x00" + pkg.Name()
}

var unexportedType = regexp.MustCompile(`\x00[^.]+\.\P{Lu}[\pL\d_]*`)

// isBroken reports whether an error leaves t, or an interface that it embeds,
// partly unknown.
func isBroken(t types.Type) bool {
	if iface, ok := t.Underlying().(*types.Interface); ok {
		for embedded := range iface.EmbeddedTypes() {
			if isBroken(embedded) {
				return true
			}
		}
	}
	return strings.Contains(t.Underlying().String(), types.Typ[types.Invalid].String())
}
