package main

import (
	"fmt"
	"go/types"
	"maps"
	"slices"
	"strconv"
	"strings"
)

const retryPath = "github.com/retry/retry"

var errorType = types.Universe.Lookup("error").Type()

// A file is all that the template needs. Its strings are Go source.
type file struct {
	Package             string
	Imports             [2][]importSpec
	Cmp, Context, Retry string // the names of those packages
	Decorators          []decorator
}

type decorator struct {
	Interface, Struct, Constructor, Policies string
	TypeParams, TypeArgs                     string // with their brackets, or empty
	NextField, PoliciesField                 string
	Methods                                  []method
}

type method struct {
	Name, Receiver string
	Params, Args   string
	Results        string
	// The rest is set only for a method that is retried.
	Values   string // the names of all results
	Ctx, Err string
	Default  string // its policy, if it has no override
	Caveat   string // why Default is not the common policy
}

// constructorNames are those that the template uses in a constructor.
var constructorNames = []string{"next", "policy", "overrides"}

// describe returns the file that decorates the named interfaces.
func describe(src source, names []string) (file, error) {
	im := &imports{self: src.Types, taken: scope{}, specs: map[string]importSpec{}}
	for _, name := range src.Types.Scope().Names() {
		im.taken[name] = src.declared(name) != nil
	}
	for _, name := range constructorNames {
		im.taken[name] = true
	}

	// All names are reserved first, so that no import takes one of them.
	f := file{Package: src.Name}
	ifaces, typeParams := make([]*types.Interface, len(names)), make([]*types.TypeParamList, len(names))
	for i, name := range names {
		var err error
		if ifaces[i], typeParams[i], err = src.lookUp(name); err != nil {
			return file{}, err
		}
		d := decorator{Interface: name, Struct: prefixed("retrying", name), Constructor: constructorOf(name), Policies: name + "Policies"}
		for _, wanted := range []string{d.Struct, d.Constructor, d.Policies} {
			if other := src.declared(wanted); other != nil {
				return file{}, fmt.Errorf("the decorator of %s needs the name %s, which is declared at %s", name, wanted, src.Fset.Position(other.Pos()))
			}
			if im.taken.claim(wanted) != wanted {
				return file{}, fmt.Errorf("the decorator of %s needs the name %s, and so does another", name, wanted)
			}
		}
		for param := range typeParams[i].TypeParams() {
			im.taken[param.Obj().Name()] = true
		}
		f.Decorators = append(f.Decorators, d)
	}

	f.Cmp, f.Context, f.Retry = im.name("cmp", "cmp"), im.name("context", "context"), im.name(retryPath, "retry")
	hazards := newHazards()
	for i := range f.Decorators {
		d := &f.Decorators[i]
		// A method's body needs only these of the names outside it.
		reserved := scope{f.Context: true, "error": true}
		d.TypeParams, d.TypeArgs = describeTypeParams(im, typeParams[i], reserved)
		members := scope{}
		for m := range ifaces[i].Methods() {
			members[m.Name()] = true
			d.Methods = append(d.Methods, describeMethod(im, hazards, m, maps.Clone(reserved)))
		}
		d.NextField, d.PoliciesField = members.claim("next"), members.claim("policies")
		if !slices.ContainsFunc(d.Methods, func(m method) bool { return m.Ctx != "" }) {
			return file{}, fmt.Errorf("%s has nothing to retry: no method takes a context.Context and returns an error last", d.Interface)
		}
	}
	f.Imports = im.groups()
	return f, nil
}

// describeTypeParams returns list as it is declared and as it is passed on, and
// adds its names to locals.
func describeTypeParams(im *imports, list *types.TypeParamList, locals scope) (params, args string) {
	if list.Len() == 0 {
		return "", ""
	}
	var vars []*types.Var
	for param := range list.TypeParams() {
		vars = append(vars, types.NewParam(0, nil, param.Obj().Name(), param.Constraint()))
	}
	names := locals.claimAll(vars, func(int) string { return "T" })
	// The last comma keeps [T *int] from reading as an array's length.
	return "[" + declare(im, names, vars, false) + ",]", "[" + strings.Join(names, ", ") + "]"
}

func describeMethod(im *imports, hazards *hazards, fn *types.Func, locals scope) method {
	sig := fn.Signature()
	params, results := slices.Collect(sig.Params().Variables()), slices.Collect(sig.Results().Variables())
	ctx := slices.IndexFunc(params, func(v *types.Var) bool { return isContext(v.Type()) })
	last := len(results) - 1

	args := locals.claimAll(params, func(i int) string {
		if i == ctx {
			return "ctx"
		}
		return "arg"
	})
	m := method{Name: fn.Name(), Params: declare(im, args, params, sig.Variadic()), Args: strings.Join(args, ", ")}
	if sig.Variadic() {
		m.Args += "..."
	}
	if ctx < 0 || last < 0 || !types.Identical(results[last].Type(), errorType) {
		m.Receiver, m.Results = locals.claim("r"), declare(im, make([]string, len(results)), results, false)
		return m
	}

	values := locals.claimAll(results, func(i int) string {
		switch {
		case i == last:
			return "err"
		case last == 1:
			return "result"
		}
		return "result" + strconv.Itoa(i+1)
	})
	m.Receiver, m.Results = locals.claim("r"), declare(im, values, results, false)
	m.Values, m.Ctx, m.Err, m.Default = strings.Join(values, ", "), args[ctx], values[last], "policy"

	var caveats []string
	if i := hazards.spentArgument(sig); i >= 0 {
		m.Default += ".Only(" + im.name(retryPath+"/rules", "rules") + ".MaxAttempts(1))"
		caveats = append(caveats, "makes one attempt, as a failed one may have used "+args[i])
	}
	if hazards.outlivesCall(sig) {
		m.Default += ".WithAttemptTimeout(0)"
		caveats = append(caveats, "has no attempt timeout, which would cancel its result")
	}
	if len(caveats) > 0 {
		m.Caveat = "by default " + strings.Join(caveats, ", and ")
	}
	return m
}

// declare returns a list of parameters, without its brackets.
func declare(im *imports, names []string, vars []*types.Var, variadic bool) string {
	list := make([]string, len(vars))
	for i, v := range vars {
		spelled := im.spell(v.Type())
		if variadic && i == len(vars)-1 {
			spelled = "..." + strings.TrimPrefix(spelled, "[]")
		}
		list[i] = names[i] + " " + spelled
	}
	return strings.Join(list, ", ")
}

func isContext(t types.Type) bool {
	named, ok := types.Unalias(t).(*types.Named)
	return ok && named.Obj().Pkg() != nil && named.Obj().Pkg().Path() == "context" && named.Obj().Name() == "Context"
}
