// Fakeapi stands in for the API that the orders plugin calls. It prints each request,
// and turns every third charge away with a 429.
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"sync/atomic"
	"time"
)

func main() {
	port := flag.Int("port", 8090, "the port to listen on, on loopback")
	flag.Parse()

	var charges atomic.Int64
	server := &http.Server{Addr: fmt.Sprint("127.0.0.1:", *port), ReadTimeout: 10 * time.Second}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/charges" && charges.Add(1)%3 == 1 {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		body, _ := io.ReadAll(io.LimitReader(r.Body, 1<<10))
		log.Printf("%q %q", r.URL.Path, body)
		// A repeat of a request gets the same id.
		id := sha256.Sum256([]byte(r.Header.Get("Idempotency-Key")))
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"id": "%x"}`, id[:6])
	})
	log.Print("listening on ", server.Addr)
	log.Fatal(server.ListenAndServe())
}
