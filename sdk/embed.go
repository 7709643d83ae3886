//go:build !wasip1

package sdk

import (
	"embed"

	"github.com/wasmbus/wasmbus/internal/sdksrc"
)

//go:embed *.go httpclient/*.go
var sources embed.FS

func init() { sdksrc.Register("sdk", sources) }
