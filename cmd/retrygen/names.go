package main

import (
	"cmp"
	"go/token"
	"go/types"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A scope is a set of names that are taken.
type scope map[string]bool

// claim takes name, with a number after it if that is needed to make it unique.
func (s scope) claim(name string) string {
	unique := name
	for n := 2; s[unique]; n++ {
		unique = name + strconv.Itoa(n)
	}
	s[unique] = true
	return unique
}

// claimAll names vars. Those that have a name keep it where they can, and the
// others are named by unnamed.
func (s scope) claimAll(vars []*types.Var, unnamed func(i int) string) []string {
	names := make([]string, len(vars))
	for i, v := range vars {
		if name := v.Name(); name != "" && name != "_" && !s[name] {
			names[i] = s.claim(name)
		}
	}
	for i, v := range vars {
		if names[i] == "" {
			names[i] = s.claim(cmp.Or(strings.Trim(v.Name(), "_"), unnamed(i)))
		}
	}
	return names
}

// prefixed returns prefix joined to name in camel case.
func prefixed(prefix, name string) string {
	first, size := utf8.DecodeRuneInString(name)
	return prefix + string(unicode.ToUpper(first)) + name[size:]
}

// constructorOf is exported if the interface is.
func constructorOf(iface string) string {
	if token.IsExported(iface) {
		return prefixed("NewRetrying", iface)
	}
	return prefixed("newRetrying", iface)
}

// imports names the packages that the generated file uses.
type imports struct {
	self  *types.Package
	taken scope
	specs map[string]importSpec // by path
}

type importSpec struct {
	Name, Path string
	Renamed    bool // Name is not evident from Path
}

// name imports the package at a path, and returns what the file calls it.
func (im *imports) name(pkgPath, pkgName string) string {
	spec, ok := im.specs[pkgPath]
	if !ok {
		name := im.taken.claim(pkgName)
		spec = importSpec{name, pkgPath, name != pkgName || name != path.Base(pkgPath)}
		im.specs[pkgPath] = spec
	}
	return spec.Name
}

// spell returns t as the file writes it, and imports what that takes.
func (im *imports) spell(t types.Type) string {
	return types.TypeString(t, func(pkg *types.Package) string {
		if pkg == im.self {
			return ""
		}
		return im.name(pkg.Path(), pkg.Name())
	})
}

// groups returns the standard library's imports, and then the others.
func (im *imports) groups() [2][]importSpec {
	var groups [2][]importSpec
	for _, pkgPath := range slices.Sorted(maps.Keys(im.specs)) {
		group := 0
		if host, _, _ := strings.Cut(pkgPath, "/"); strings.Contains(host, ".") {
			group = 1
		}
		groups[group] = append(groups[group], im.specs[pkgPath])
	}
	return groups
}
