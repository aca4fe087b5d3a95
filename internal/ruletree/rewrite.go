package ruletree

// Limits returns r with its filters left out. Where no limit remains, that is
// Always, unless r can never match at all: then it is one attempt.
func (r Rule) Limits() Rule {
	if n := r.root().limits(); n != nil {
		return Rule{n}
	}
	if n, bounded := r.MaxAttempts(); bounded {
		return Attempts(n)
	}
	return Always()
}

func (n *node) limits() *node {
	switch {
	case !n.has(limitKinds):
		return nil
	case !n.has(filterKinds):
		return n
	case n.kind == kindNot:
		return negate(n.left.limits())
	}
	return join(n.kind, n.left.limits(), n.right.limits())
}

// WithLimitsOf returns r with its own limits lifted and other's imposed.
func (r Rule) WithLimitsOf(other Rule) Rule {
	return Rule{simplify(kindAnd, other.Limits().root(), r.root().lifted())}
}

func (n *node) lifted() *node {
	switch {
	case !n.has(limitKinds):
		return n
	case n.left == nil:
		return always
	case n.kind == kindNot:
		return negate(n.left.lifted())
	}
	return simplify(n.kind, n.left.lifted(), n.right.lifted())
}

// simplify joins two operands and folds Always away.
func simplify(op kind, left, right *node) *node {
	switch {
	case left != always && right != always:
		return join(op, left, right)
	case op == kindOr:
		return always
	case left == always:
		return right
	}
	return left
}

// Defaulting returns r narrowed to what it names and what filter matches.
// In (A and limit) or limit, the first branch retries A, and the second, which
// names nothing, retries what filter matches.
func (r Rule) Defaulting(filter Rule) Rule {
	n := r.root()
	named, everywhere := n.named()
	if everywhere {
		return r
	}
	return Rule{simplify(kindAnd, n, join(kindOr, filter.root(), named))}
}

// named returns a rule that matches where n matches by way of an error that it
// names, or nil if it names none, and reports whether n has no other way.
func (n *node) named() (named *node, everywhere bool) {
	if n.kind != kindAnd && n.kind != kindOr {
		if n.kind == kindErrors {
			return n, true
		}
		return nil, false
	}
	left, allLeft := n.left.named()
	right, allRight := n.right.named()
	if allLeft && allRight || n.kind == kindAnd && (allLeft || allRight) {
		return n, true
	}
	named = join(kindOr, left, right)
	if named != nil && n.kind == kindAnd {
		named = join(kindAnd, n, named)
	}
	return named, false
}
