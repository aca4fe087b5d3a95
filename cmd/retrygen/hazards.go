package main

import (
	"go/types"
	"slices"
)

// hazards finds the methods that the common policy would break, by their signatures.
type hazards struct{ streams, resources search }

func newHazards() *hazards {
	return &hazards{
		streams:   search{isStream, map[types.Type]bool{}},
		resources: search{isResource, map[types.Type]bool{}},
	}
}

// spentArgument returns the index of a parameter that a failed attempt may have
// used up, or -1. A second attempt would find a reader or an iterator drained, or
// would hand the same items to a writer, a channel or a callback again.
func (h *hazards) spentArgument(sig *types.Signature) int {
	// A variadic parameter is a slice, so functional options do not count.
	return slices.IndexFunc(slices.Collect(sig.Params().Variables()), func(param *types.Var) bool {
		return isFunc(param.Type()) || h.streams.finds(param.Type())
	})
}

// outlivesCall reports whether a result may go on using the call's context.
func (h *hazards) outlivesCall(sig *types.Signature) bool {
	return slices.ContainsFunc(slices.Collect(sig.Results().Variables()), func(result *types.Var) bool {
		return isFunc(result.Type()) || h.resources.finds(result.Type())
	})
}

func isFunc(t types.Type) bool {
	_, is := t.Underlying().(*types.Signature)
	return is
}

// isStream reports whether t gives or takes items one after another.
func isStream(t types.Type) bool {
	if _, is := t.Underlying().(*types.Chan); is {
		return true
	}
	for name, fits := range streamMethods {
		if sig := methodOf(t, name); sig != nil && fits(sig) {
			return true
		}
	}
	return false
}

// streamMethods tell a stream's methods from others of the same name.
var streamMethods = map[string]func(*types.Signature) bool{
	"Read": movesBytes, "Write": movesBytes,
	"Next": advances, "Scan": advances, "Recv": advances,
	"Encode": takesAny, "Decode": takesAny, "RecvMsg": takesAny,
	"Send": func(sig *types.Signature) bool { return sig.Params().Len() == 1 },
}

// movesBytes fits the methods of io.Reader and io.Writer.
func movesBytes(sig *types.Signature) bool {
	return sig.Params().Len() == 1 && sig.Results().Len() == 2 &&
		types.Identical(sig.Params().At(0).Type(), types.NewSlice(types.Typ[types.Byte]))
}

// advances fits a method that takes at most a context, and whose last result says
// whether there was another item.
func advances(sig *types.Signature) bool {
	params, results := sig.Params(), sig.Results()
	if params.Len() > 1 || params.Len() == 1 && !isContext(params.At(0).Type()) || results.Len() == 0 {
		return false
	}
	last := results.At(results.Len() - 1).Type()
	return types.Identical(last, types.Typ[types.Bool]) || types.Identical(last, errorType)
}

// takesAny fits the methods of encoders and decoders.
func takesAny(sig *types.Signature) bool {
	return sig.Params().Len() == 1 && types.Identical(sig.Params().At(0).Type(), types.Universe.Lookup("any").Type())
}

// isResource reports whether t stays open after the call that made it, as rows, a
// transaction, a body or a derived context does.
func isResource(t types.Type) bool {
	scan := methodOf(t, "Scan") // a row's is variadic, and a value's is not
	return isStream(t) || isContext(t) || methodOf(t, "Close") != nil || methodOf(t, "Rollback") != nil || scan != nil && scan.Variadic()
}

// methodOf returns the signature of an exported method of t or *t, or nil.
func methodOf(t types.Type, name string) *types.Signature {
	object, _, _ := types.LookupFieldOrMethod(t, true, nil, name)
	if method, ok := object.(*types.Func); ok {
		return method.Signature()
	}
	return nil
}

// A search looks for a kind of type in others. It remembers its answers, because
// the methods of a large API all reach the same types.
type search struct {
	matches func(types.Type) bool
	known   map[types.Type]bool
}

// finds reports whether t matches, or has a match among its elements or exported fields.
func (s search) finds(t types.Type) bool {
	seen := map[types.Type]bool{}
	if s.walk(t, seen) {
		return true
	}
	// Only now is it certain that no cycle leads from these to a match.
	for t := range seen {
		s.known[t] = false
	}
	return false
}

func (s search) walk(t types.Type, seen map[types.Type]bool) bool {
	if found, ok := s.known[t]; ok || seen[t] {
		return found
	}
	seen[t] = true
	found := s.matches(t)
	switch t := t.Underlying().(type) {
	case interface{ Elem() types.Type }:
		found = found || s.walk(t.Elem(), seen)
	case *types.Struct:
		for field := range t.Fields() {
			found = found || field.Exported() && s.walk(field.Type(), seen)
		}
	}
	if found {
		s.known[t] = true
	}
	return found
}
