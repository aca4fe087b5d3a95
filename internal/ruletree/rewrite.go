package ruletree

// Limits returns r with its filters left out. Where no limit remains, that is
// Always, unless r can never match at all: then it is one attempt.
func (r Rule) Limits() Rule { return r.keeping(limitKinds) }

// LimitsAndFuncs is like [Rule.Limits], but keeps each [Func], which may act as one.
func (r Rule) LimitsAndFuncs() Rule { return r.keeping(limitKinds | 1<<kindFunc) }

func (r Rule) keeping(set kinds) Rule {
	if n := r.root().keeping(set); n != nil {
		return Rule{n}
	}
	if n, bounded := r.MaxAttempts(); bounded {
		return Attempts(n)
	}
	return Always()
}

func (n *node) keeping(set kinds) *node {
	switch {
	case !n.has(set) || n.kind == kindDefault:
		return nil
	case !n.has(filterKinds&^set) || n.kind == kindAttemptsOn:
		return n
	case n.kind == kindNot:
		return negate(n.left.keeping(set))
	}
	return join(n.kind, n.left.keeping(set), n.right.keeping(set))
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
	switch n := r.root(); {
	case n.namesErrors(allWays):
		return r
	case !n.namesErrors(anyWay):
		return Rule{simplify(kindAnd, n, filter.root())}
	default:
		return Rule{join(kindAnd, n, &node{kind: kindDefault, filter: filter.root(), below: filter.root().kinds() & filterKinds})}
	}
}

const allWays, anyWay = true, false

// namesErrors reports whether n names an error in all the ways in which it can
// match, or in any.
func (n *node) namesErrors(all bool) bool {
	switch {
	case n.kind == kindOr && all:
		return n.left.namesErrors(all) && n.right.namesErrors(all)
	case n.kind == kindOr || n.kind == kindAnd:
		return n.left.namesErrors(all) || n.right.namesErrors(all)
	case n.kind == kindDefault:
		return n.filter.namesErrors(all)
	}
	return n.kind == kindErrors
}
