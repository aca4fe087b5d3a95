package main

import (
	"fmt"
	"html"
	"strings"
)

// A canvas is the body of an SVG document.
type canvas struct{ body strings.Builder }

func (c *canvas) draw(format string, args ...any) { fmt.Fprintf(&c.body, format+"\n", args...) }

func (c *canvas) document(title string, height int) string {
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="system-ui, sans-serif" font-size="12" fill="#1f2328">
<title>%[3]s</title>
<rect width="%[1]d" height="%[2]d" rx="8" fill="#fff"/>
%[4]s</svg>
`, svgWidth, height, html.EscapeString(title), c.body.String())
}
