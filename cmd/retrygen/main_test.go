package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// inModule moves the test into a user's module, which holds testdata/shapes and
// requires this checkout of the toolkit.
func inModule(t testing.TB) {
	root, err := filepath.Abs("../..")
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/shapes")))
	t.Chdir(dir)
	t.Setenv("GOWORK", "off")

	self := "module " + retryPath
	write(t, "go.mod", strings.Replace(read(t, filepath.Join(root, "go.mod")), self, "module example.com/shapes", 1)+
		"\nrequire "+retryPath+" v0.0.0\nreplace "+retryPath+" => "+root+"\n")
	write(t, "go.sum", read(t, filepath.Join(root, "go.sum")))
}

func read(t testing.TB, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func write(t testing.TB, path, text string) {
	require.NoError(t, os.WriteFile(path, []byte(text), 0o666))
}

func retrygen(args ...string) (status int, stderr string) {
	var out strings.Builder
	return run(args, &out), out.String()
}

func goCommand(t *testing.T, args ...string) {
	out, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func TestDecoratorsCompileAndRetry(t *testing.T) {
	inModule(t)
	status, notices := retrygen("-type", "Repository, Users,ByName", "-type=odd,Hazards,Users,")
	require.Zero(t, status, notices)
	goCommand(t, "test", ".")

	const once, untimed = "makes one attempt, as a failed one may have used ", "has no attempt timeout, which would cancel its result"
	var want strings.Builder
	for _, notice := range [][2]string{
		{"Begin", untimed}, {"CopyFrom", once + "rows"}, {"Do", once + "req, and " + untimed}, {"Drain", once + "items"},
		{"Each", once + "visit"}, {"Export", once + "to"}, {"Feed", once + "to"}, {"Import", once + "from"}, {"Lease", untimed},
		{"Lines", once + "lines"}, {"Open", untimed}, {"Pages", untimed}, {"Query", untimed}, {"QueryRow", untimed},
		{"Relay", once + "from"}, {"Report", once + "to"}, {"Session", untimed}, {"Subscribe", untimed},
		{"Upload", once + "body"}, {"Watch", untimed},
	} {
		want.WriteString("retrygen: Hazards." + notice[0] + " by default " + notice[1] + ".\n")
	}
	assert.Equal(t, want.String(), notices)
}

func TestAStaleDecoratorIsReplaced(t *testing.T) {
	inModule(t)
	require.NoError(t, os.Mkdir("store", 0o777))
	generate := func(methods string) string {
		write(t, "store/store.go", "package store\nimport \"context\"\ntype Store interface {"+methods+"}")
		status, stderr := retrygen("-type", "Store", "store")
		require.Zero(t, status, stderr)
		return read(t, "store/store_retry.go")
	}
	first := generate("Get(context.Context) error")
	assert.NotContains(t, generate("Put(context.Context, int) error"), "Get")
	write(t, "store/store_retry.go", "<<<<<<< a conflict\n"+first)
	assert.Equal(t, first, generate("Get(context.Context) error"))
}

func TestTheExampleIsUpToDate(t *testing.T) {
	const dir, name = "../../examples/repository", "store_retry.go"
	src, err := load(dir, name)
	require.NoError(t, err)
	model, err := describe(src, []string{"Store"})
	require.NoError(t, err)
	source, err := render(model)
	require.NoError(t, err)
	assert.Equal(t, read(t, filepath.Join(dir, name)), string(source))
}

func TestWhatCannotBeDecoratedIsNamed(t *testing.T) {
	inModule(t)
	require.NoError(t, os.Mkdir("bad", 0o777))
	write(t, "bad/bad.go", `package bad
import ("context"; "io"; "example.com/shapes/model")
type (
	Good interface{ Get(context.Context) error }
	good Good
	Taken Good
	TakenPolicies int
	Struct struct{}
	Number interface{ ~int; Good }
	Plain io.Closer
	Sealed = model.Sealed
	Secretive = model.Secretive
	Unknown interface{ Get(context.Context) ([]Missing, error) }
	Partial interface{ Good; Absent }
	Outer interface{ Partial }
)
var Value Good`)
	src, err := load("bad", "out.go")
	require.NoError(t, err)
	for names, want := range map[string]string{
		"Nothing":   "package bad declares no Nothing outside its tests",
		"STRUCT":    "did you mean Struct?",
		"Struct":    "Struct is not an interface",
		"Value":     "Value is not an interface",
		"Number":    "Number is a type constraint",
		"Plain":     "Plain has nothing to retry",
		"Sealed":    "the unexported method seal, which only package model can implement",
		"Secretive": "Secretive.Get uses the unexported type model.secret,",
		"Unknown":   "undefined: Missing",
		"Partial":   "undefined: Absent",
		"Outer":     "Outer does not compile",
		"Taken":     "needs the name TakenPolicies, which is declared at",
		"Good good": "needs the name retryingGood, and so does another",
	} {
		_, err := describe(src, strings.Fields(names))
		assert.ErrorContains(t, err, want, names)
	}
}

func TestBadArgumentsWriteNothing(t *testing.T) {
	inModule(t)
	require.NoError(t, os.Mkdir("empty", 0o777))
	before := read(t, "shapes.go")
	for args, want := range map[string]string{
		"":                              "usage: retrygen",
		"-type ,":                       "usage: retrygen",
		"-kind Users":                   "usage: retrygen",
		"-type Users, Hazards":          `"Hazards" is not a directory`,
		"-type Users empty":             "found no Go package in empty",
		"-type Users -output shapes.go": "shapes.go was not written by retrygen",
		"-type Users -output a/b.go":    "with no directory",
		"-type Users -output b":         "the name of a .go file",
		"-type Users,Tree":              "Tree is not an interface",
		"-type net/http.Handler":        "declare an alias",
	} {
		status, stderr := retrygen(strings.Fields(args)...)
		assert.NotZero(t, status, args)
		assert.Contains(t, stderr, want, args)
	}
	assert.Equal(t, before, read(t, "shapes.go"))
	assert.NoFileExists(t, "users_retry.go")
}

func TestGoInstallAcceptsTheModule(t *testing.T) {
	assert.NotRegexp(t, `(?m)^(replace|exclude)\b`, read(t, "go.mod"))
}

// BenchmarkGenerate times the whole command, with the go command's cache warm.
func BenchmarkGenerate(b *testing.B) {
	for _, methods := range []int{12, 300, 1200} {
		b.Run(fmt.Sprintf("methods=%d", methods), func(b *testing.B) {
			inModule(b)
			var iface, types strings.Builder
			for i := range methods {
				fmt.Fprintf(&iface, "Get%d(context.Context, *T%[1]d, ...func()) (*T%[1]d, error)\n", i)
				fmt.Fprintf(&types, "type T%d struct{ ID string; Related []*T%d }\n", i, (i+1)%methods)
			}
			require.NoError(b, os.Mkdir("api", 0o777))
			write(b, "api/api.go", "package api\nimport \"context\"\ntype API interface {\n"+iface.String()+"}\n"+types.String())
			for b.Loop() {
				status, stderr := retrygen("-type", "API", "api")
				require.Zero(b, status, stderr)
			}
		})
	}
}
