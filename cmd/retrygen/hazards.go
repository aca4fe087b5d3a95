package main

import (
	"go/token"
	"go/types"
	"slices"
)

// spentArgument returns the index of a parameter that a failed attempt may have
// used up, or -1. A second attempt would find a reader drained, or would hand
// the same items to a writer, a channel or a callback again.
func spentArgument(sig *types.Signature) int {
	params := slices.Collect(sig.Params().Variables())
	for i, param := range params {
		// A variadic parameter is a slice, so functional options do not count.
		if isChanOrFunc(param.Type()) || holdsStream(param.Type(), map[types.Type]bool{}) {
			return i
		}
	}
	return -1
}

// outlivesCall reports whether a result may go on using the call's context, as
// rows, a transaction, a body, a channel or an iterator does.
func outlivesCall(sig *types.Signature) bool {
	for result := range sig.Results().Variables() {
		t := result.Type()
		scan := methodOf(t, "Scan") // a row's is variadic, and a value's is not
		if isChanOrFunc(t) || holdsStream(t, map[types.Type]bool{}) || scan != nil && scan.Variadic() ||
			slices.ContainsFunc([]string{"Close", "Rollback", "RecvMsg"}, func(name string) bool { return methodOf(t, name) != nil }) {
			return true
		}
	}
	return false
}

func isChanOrFunc(t types.Type) bool {
	switch t.Underlying().(type) {
	case *types.Chan, *types.Signature:
		return true
	}
	return false
}

// readOrWrite is the signature of the methods of io.Reader and io.Writer.
var readOrWrite = types.NewSignatureType(nil, nil, nil,
	tuple(types.NewSlice(types.Typ[types.Byte])), tuple(types.Typ[types.Int], errorType), false)

func tuple(elements ...types.Type) *types.Tuple {
	var vars []*types.Var
	for _, t := range elements {
		vars = append(vars, types.NewParam(token.NoPos, nil, "", t))
	}
	return types.NewTuple(vars...)
}

// holdsStream reports whether t is an io.Reader or an io.Writer, or has one
// among its elements or exported fields.
func holdsStream(t types.Type, seen map[types.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	for _, name := range []string{"Read", "Write"} {
		if sig := methodOf(t, name); sig != nil && types.Identical(sig, readOrWrite) {
			return true
		}
	}
	switch t := t.Underlying().(type) {
	case interface{ Elem() types.Type }:
		return holdsStream(t.Elem(), seen)
	case *types.Struct:
		for field := range t.Fields() {
			if field.Exported() && holdsStream(field.Type(), seen) {
				return true
			}
		}
	}
	return false
}

// methodOf returns the signature of t's exported method, or nil.
func methodOf(t types.Type, name string) *types.Signature {
	object, _, _ := types.LookupFieldOrMethod(t, false, nil, name)
	if method, ok := object.(*types.Func); ok {
		return method.Signature()
	}
	return nil
}
