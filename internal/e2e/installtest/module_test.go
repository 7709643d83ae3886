package installtest

import (
	"archive/zip"
	"encoding/json"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/internal/testing/testenv"
)

const (
	module = "github.com/wasmbus/wasmbus"
	// version is a tag that only the test's own repository has.
	version = "v0.999.0"
)

func fileURL(path string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
}

// publish returns a shell whose go command fetches this module from a bare copy of what
// is committed, into a module cache of its own.
func publish(sh shell) shell {
	scratch := shell{t: sh.t, dir: sh.t.TempDir()}
	scratch.run(testenv.Tool(sh.t, "git"), "clone", "--quiet", "--bare", testenv.Path(), "wasmbus.git")
	git := scratch.with("GIT_CONFIG_GLOBAL="+scratch.path("gitconfig"), "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file")
	git.run("git", "--git-dir=wasmbus.git", "tag", version)
	git.run("git", "config", "--global", "url."+fileURL(scratch.path("wasmbus.git"))+".insteadOf", "https://"+module)

	var usual struct{ GOMODCACHE, GOPROXY string }
	require.NoError(sh.t, json.Unmarshal([]byte(sh.run("go", "env", "-json", "GOMODCACHE", "GOPROXY")), &usual))
	return sh.with(git.env...).with(
		"GOPRIVATE="+module, "GOMODCACHE="+scratch.path("modules"), "GOWORK=off", "CGO_ENABLED=0",
		// The usual cache serves the other modules, and is only read.
		"GOPROXY="+fileURL(filepath.Join(usual.GOMODCACHE, "cache", "download"))+","+strings.TrimSuffix(usual.GOPROXY, ",direct"),
		// With no paths in them, compiled packages are reused from one run to the next.
		"GOFLAGS="+os.Getenv("GOFLAGS")+" -trimpath -modcacherw",
	)
}

func TestThePublishedModule(t *testing.T) {
	home := newShell(t)
	published := publish(home)
	for name, check := range map[string]func(home, published shell){
		"installs with go install": checkInstall,
		"has every embedded file":  checkEmbedded,
		"can be imported":          checkImport,
	} {
		t.Run(name, func(t *testing.T) {
			home.t, published.t = t, t
			check(home.in(name), published.in(name))
		})
	}
}

func checkInstall(home, published shell) {
	published.with("GOBIN="+home.path("bin")).run("go", "install", module+"/cmd/wasmbus@latest")
	wasmbus := home.path("bin/wasmbus")
	assert.Contains(home.t, home.run(wasmbus, "version"), "wasmbus "+version)
	checkTestAndDev(newProject(home, wasmbus, "go"), wasmbus)
}

// A pattern of go:embed is content with one match, so a build does not notice that git
// ignores a file, or that a module's zip leaves it out.
func checkEmbedded(home, published shell) {
	t := home.t
	var download struct{ Zip string }
	require.NoError(t, json.Unmarshal([]byte(published.run("go", "mod", "download", "-json", module+"@"+version)), &download))
	archive, err := zip.OpenReader(download.Zip)
	require.NoError(t, err)
	defer archive.Close()

	embedded := home.run("go", "list", "-C", testenv.Path(), "-deps", "-f",
		`{{if and .Module .Module.Main}}{{range .EmbedFiles}}{{$.ImportPath}}/{{.}}{{"\n"}}{{end}}{{end}}`, "./cmd/wasmbus")
	require.Contains(t, embedded, "sdk/ts/.npmrc")
	var missing []string
	for line := range strings.Lines(embedded) {
		file := strings.TrimPrefix(strings.TrimSpace(line), module+"/")
		if _, err := fs.Stat(archive, path.Join(module+"@"+version, file)); err != nil {
			missing = append(missing, file)
		}
	}
	assert.Empty(t, missing, "the zip lacks these embedded files; are they committed?")
}

func checkImport(home, published shell) {
	t := home.t
	published.copy(os.DirFS("testdata/embedder"))
	published.run("go", "mod", "init", "example.com/embedder")
	published.run("go", "get", "-t", ".")
	assert.Contains(t, published.run("go", "test", "-v", "-vet=off", "-count=1"), "--- PASS: TestAGreeting")

	linked := published.run("go", "list", "-deps", "-test")
	inCommand := home.run("go", "list", "-C", testenv.Path(), "-deps", "./cmd/wasmbus")
	for _, client := range []string{"jackc/pgx", "redis/go-redis", "nats-io/nats.go", "rabbitmq/amqp091-go"} {
		assert.Contains(t, inCommand, client, "the name is stale")
		assert.NotContains(t, linked, client)
	}
}
