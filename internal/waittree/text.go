package waittree

import "strings"

// String returns b in words.
func (b Backoff) String() string {
	var text strings.Builder
	b.write(&text)
	return text.String()
}

func (b Backoff) write(text *strings.Builder) {
	switch n := b.node; {
	case n == nil:
		text.WriteString("no time")
	case n.delay != nil:
		text.WriteString(n.text)
	case n.adjust != nil:
		n.left.writeGrouped(text, n.left.node.right.node != nil || n.left.node.matcher != nil)
		text.WriteString(" " + n.text)
	case n.matcher == nil:
		n.left.writeGrouped(text, n.left.node.matcher != nil)
		text.WriteString(" plus ")
		n.right.writeGrouped(text, n.right.node.delay == nil)
	default:
		n.left.write(text)
		text.WriteString(" " + n.text + ", else ")
		n.right.write(text)
	}
}

func (b Backoff) writeGrouped(text *strings.Builder, group bool) {
	if group {
		text.WriteByte('(')
		defer text.WriteByte(')')
	}
	b.write(text)
}
