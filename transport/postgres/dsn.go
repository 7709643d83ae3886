package postgres

import (
	"cmp"
	"errors"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/wasmbus/wasmbus/transport"
	"github.com/wasmbus/wasmbus/transport/internal/remote"
)

var schemaName = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,62}$`)

func parseDSN(dsn, dir string) (config *pgxpool.Config, schema string, err error) {
	if err := remote.CheckUserinfo(dsn); err != nil {
		return nil, "", err
	}
	_, rest, _ := strings.Cut(dsn, "://")
	config, err = pgxpool.ParseConfig("postgres://" + resolvePaths(rest, dir))
	if err != nil {
		return nil, "", &transport.DSNError{Reason: "the PostgreSQL DSN is not valid: " + withoutDSN(err)}
	}

	params := config.ConnConfig.RuntimeParams
	schema = cmp.Or(params["schema"], "wasmbus")
	delete(params, "schema")
	if !schemaName.MatchString(schema) {
		return nil, "", &transport.DSNError{Reason: "the schema in a PostgreSQL DSN is up to 63 lower-case letters, " +
			"digits and underscores, and does not start with a digit"}
	}

	params["application_name"] = cmp.Or(params["application_name"], "wasmbus")
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, 5*time.Second)
	config.PingTimeout = cmp.Or(config.PingTimeout, 5*time.Second)
	if !strings.Contains(dsn, "pool_max_conns=") {
		config.MaxConns = max(10, config.MinConns)
	}
	return config, schema, nil
}

var fileParam = regexp.MustCompile(`[?&](sslrootcert|sslcert|sslkey|passfile|servicefile)=[^&]+`)

// resolvePaths makes the files that a DSN names start from dir.
func resolvePaths(dsn, dir string) string {
	return fileParam.ReplaceAllStringFunc(dsn, func(param string) string {
		name, value, _ := strings.Cut(param, "=")
		path, err := url.PathUnescape(value)
		if err != nil || filepath.IsAbs(path) || path == "system" {
			return param
		}
		return name + "=" + strings.ReplaceAll(url.QueryEscape(filepath.Join(dir, path)), "+", "%20")
	})
}

// withoutDSN returns the reason alone, as pgx does not promise to hide the password
// of a DSN that it quotes.
func withoutDSN(err error) string {
	parse, ok := errors.AsType[*pgconn.ParseConfigError](err)
	if !ok {
		return err.Error()
	}
	parse.ConnString = ""
	reason := strings.TrimPrefix(parse.Error(), "cannot parse ``: ")
	if strings.Contains(reason, "as URL") {
		return "write it as postgres://user:password@host:5432/database?name=value, and percent-encode special characters"
	}
	return reason
}
