package camundatest

import (
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

//go:embed fixture
var fixture embed.FS

// Build compiles the Maven project in the directory root of sources, and returns its Java class path.
// The result is kept in the user's cache directory under a hash of the sources and the profile.
func Build(ctx context.Context, sources fs.FS, root, profile string) (classPath string, err error) {
	args := []string{"-B", "-q", "compile", "dependency:copy-dependencies", "-DincludeScope=runtime"}
	if profile != "" {
		args = append(args, "-P", profile)
	}
	dir, err := Install(ctx, sources, root, "mvn", args...)
	if err != nil {
		return "", err
	}
	target := filepath.Join(dir, "target")
	return filepath.Join(target, "classes") + string(os.PathListSeparator) + filepath.Join(target, "dependency", "*"), nil
}

// Install copies the directory root of sources into the user's cache directory, runs the command there
// unless that was done before, and returns the copy. Processes that call it at once take turns.
func Install(ctx context.Context, sources fs.FS, root, command string, args ...string) (string, error) {
	project, err := fs.Sub(sources, root)
	if err != nil {
		return "", err
	}
	sum, err := digest(project, args)
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "retry-camundatest")
	lock, err := lockDir(cache)
	if err != nil {
		return "", err
	}
	defer lock.Close()

	dir := filepath.Join(cache, sum)
	stamp := filepath.Join(dir, "installed")
	if _, err := os.Stat(stamp); err == nil {
		return dir, nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := os.CopyFS(dir, project); err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, command, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("camundatest: %s: %w\n%s", cmd, err, out)
	}
	return dir, os.WriteFile(stamp, nil, 0o600)
}

func digest(project fs.FS, args []string) (string, error) {
	hash := sha256.New()
	fmt.Fprintln(hash, args)
	err := fs.WalkDir(project, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(project, path)
		fmt.Fprintf(hash, "%q %q\n", path, content)
		return err
	})
	return fmt.Sprintf("%.8x", hash.Sum(nil)), err
}

// lockDir creates dir and holds it until the result is closed. One lock serves all projects, because
// Maven's local repository is not safe for concurrent downloads either.
func lockDir(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		file.Close()
		return nil, fmt.Errorf("camundatest: locking %s: %w", dir, err)
	}
	return file, nil
}
