package ruletree

import (
	"strconv"
	"strings"

	"github.com/retry/retry/internal/durations"
)

// Described returns r with text as its String.
func (r Rule) Described(text string) Rule {
	n := *r.root()
	n.text = text
	return Rule{&n}
}

// String returns r in words.
func (r Rule) String() string {
	var b strings.Builder
	n := r.root()
	n.write(&b, n.kind)
	return b.String()
}

func (n *node) write(b *strings.Builder, parent kind) {
	switch {
	case n.text != "":
		b.WriteString(n.text)
	case n.kind == kindAttempts && n.attempts == 1:
		b.WriteString("1 attempt")
	case n.kind == kindAttempts:
		b.WriteString("up to " + strconv.Itoa(n.attempts) + " attempts")
	case n.kind == kindAttemptsOn:
		b.WriteString("at most " + strconv.Itoa(n.attempts) + " failing ")
		n.filter.write(b, n.kind)
	case n.kind == kindDefault:
		b.WriteByte('(')
		n.filter.write(b, kindOr)
		b.WriteString(" or on the errors named)")
	case n.kind == kindElapsed:
		b.WriteString("within " + durations.Format(n.elapsed))
	case n.kind == kindNot:
		b.WriteString("not ")
		n.left.write(b, kindNot)
	case n.kind != parent:
		b.WriteByte('(')
		n.write(b, n.kind)
		b.WriteByte(')')
	default:
		n.left.write(b, n.kind)
		if n.kind == kindAnd {
			b.WriteString(" and ")
		} else {
			b.WriteString(" or ")
		}
		n.right.write(b, n.kind)
	}
}
