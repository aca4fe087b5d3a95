package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/retry/retry"

var floors = [][]string{
	{"/attempt", "/weather"},
	{"/rules", "/backoff", "/listeners"},
	{""},
	{"/hedge"},
	{"/feign", "/grpcretry", "/retrytest", "/tasks/engine"},
	{"/camunda", "/tasks"},
	{"/otelretry", "/camunda/connector", "/tasks/sqlite", "/tasks/postgres", "/tasks/controlplane", "/tasks/enginetest"},
	{"/cmd/retry", "/cmd/retrygen"},
}

// floorOf returns -1 for a package that is on none.
func floorOf(pkg string) int {
	return slices.IndexFunc(floors, func(floor []string) bool { return slices.Contains(floor, strings.TrimPrefix(pkg, module)) })
}

func goList(t *testing.T, args ...string) []string {
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	cmd.Dir, cmd.Stderr = "..", os.Stderr
	out, err := cmd.Output()
	require.NoError(t, err)
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestPackagesImportOnlyFromTheFloorsBelow(t *testing.T) {
	unlisted := regexp.MustCompile(`/(internal|examples|bench|e2e)(/|$)`)
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Deps " "}}`, "work") {
		pkg, deps, _ := strings.Cut(line, " ")
		if unlisted.MatchString(pkg) {
			continue
		}
		require.GreaterOrEqual(t, floorOf(pkg), 0, "%s is on no floor", pkg)
		for dep := range strings.FieldsSeq(deps) {
			assert.Less(t, floorOf(dep), floorOf(pkg), "%s depends on %s", pkg, dep)
		}
	}
}

func TestACoreUserBuildsOneDependency(t *testing.T) {
	modules := goList(t, "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", ".", "./feign", "./camunda", "./camunda/connector", "./hedge", "./weather", "./cmd/retry")
	slices.Sort(modules)
	assert.Equal(t, []string{"github.com/benbjohnson/clock", module}, slices.Compact(modules))
}

func TestUsersModulesRequireNoPeerOrBrowserDriver(t *testing.T) {
	for _, file := range []string{"go.mod", "tasks/go.mod", "otelretry/go.mod", "grpcretry/go.mod", "cmd/retrygen/go.mod"} {
		text, err := os.ReadFile(filepath.Join("..", file))
		require.NoError(t, err)
		assert.NotRegexp(t, `chromedp|prometheus|gobreaker|gocron|resty|retryablehttp|failsafe|cenkalti|avast|eapache|sethvargo|go-grpc-middleware|aws-sdk|go-cron|toml`, string(text), file)
	}
}

// files returns the text of each file in the repository with an extension.
func files(t *testing.T, extension string) map[string]string {
	texts := map[string]string{}
	require.NoError(t, filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != extension {
			return err
		}
		text, err := os.ReadFile(path)
		texts[path] = string(text)
		return err
	}))
	require.NotEmpty(t, texts)
	return texts
}

func TestEverySnippetIsAnExcerptOfCodeThatCompiles(t *testing.T) {
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	var code strings.Builder
	for _, text := range files(t, ".go") {
		code.WriteString(squeeze(text) + "\n")
	}
	snippets := regexp.MustCompile("(?s)```go\n(.*?)```")
	for path, text := range files(t, ".md") {
		for _, snippet := range snippets.FindAllStringSubmatch(text, -1) {
			if !strings.Contains(code.String(), squeeze(snippet[1])) {
				t.Errorf("%s has a snippet that is in no Go file:\n%s", path, snippet[1])
			}
		}
	}
}

func TestLinksBetweenPagesLeadSomewhere(t *testing.T) {
	links := regexp.MustCompile(`\]\(([\w./-]+)(#[\w-]+)?\)`)
	code := regexp.MustCompile("(?s)```.*?```|`[^`]*`")
	for path, text := range files(t, ".md") {
		for _, link := range links.FindAllStringSubmatch(code.ReplaceAllString(text, ""), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(path), link[1]))
			assert.NoError(t, err, path)
		}
	}
}
