package redis

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/wasmbus/wasmbus/transport"
	"github.com/wasmbus/wasmbus/transport/internal/remote"
)

func parseDSN(dsn, dir string) (options *goredis.Options, prefix string, err error) {
	if err := remote.CheckUserinfo(dsn); err != nil {
		return nil, "", err
	}
	if options, prefix, err = parseURL(dsn, dir); err != nil {
		return nil, "", &transport.DSNError{Reason: "the Redis DSN is not valid: " + strings.TrimPrefix(err.Error(), "redis: ")}
	}
	// A retry could store a send twice, and the worker has its own back-off.
	options.MaxRetries = -1
	options.DialerRetries = cmp.Or(options.DialerRetries, 1)
	options.ReadTimeout = cmp.Or(options.ReadTimeout, 30*time.Second)
	options.ContextTimeoutEnabled = true
	options.Protocol = cmp.Or(options.Protocol, 2)
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return options, prefix, nil
}

// errSyntax stands in for the errors of net/url, which quote the password.
var errSyntax = errors.New("write it as redis://user:password@host:6379/0?name=value, and percent-encode special characters")

func parseURL(dsn, dir string) (options *goredis.Options, prefix string, err error) {
	u, err := url.Parse(dsn)
	if err != nil {
		return nil, "", errSyntax
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, "", errSyntax
	}
	take := func(name string) string {
		defer query.Del(name)
		return query.Get(name)
	}
	file := func(name string) string {
		path := take(name)
		if path == "" || filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(dir, path)
	}
	prefix = cmp.Or(take("prefix"), "wasmbus")
	if strings.ContainsAny(prefix, "{}") {
		return nil, "", errors.New("leave the braces out of prefix, as they are added for you")
	}
	ca, cert, key := file("ssl_ca_certs"), file("ssl_certfile"), file("ssl_keyfile")

	u.Scheme, u.RawQuery = strings.Replace(u.Scheme, "valkey", "redis", 1), query.Encode()
	if options, err = goredis.ParseURL(u.String()); err != nil {
		return nil, "", err
	}
	if _, hasPassword := u.User.Password(); u.User != nil && !hasPassword {
		// As redis-cli reads redis://secret@host.
		options.Username, options.Password = "", u.User.Username()
	}
	if ca+cert+key != "" {
		err = loadCertificates(options.TLSConfig, ca, cert, key)
	}
	return options, prefix, err
}

func loadCertificates(config *tls.Config, ca, cert, key string) error {
	if config == nil {
		return errors.New("it names certificates, so its scheme must be rediss:// or valkeys://")
	}
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return fmt.Errorf("ssl_ca_certs: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("ssl_ca_certs: %s holds no PEM certificate", ca)
		}
	}
	if cert+key != "" {
		pair, err := tls.LoadX509KeyPair(cert, cmp.Or(key, cert))
		if err != nil {
			return fmt.Errorf("ssl_certfile and ssl_keyfile: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return nil
}
