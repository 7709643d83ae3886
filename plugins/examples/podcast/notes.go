package main

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// A Chapter starts so many seconds into an episode.
type Chapter struct {
	Start float64 `json:"start"`
	Title string  `json:"title"`
}

// parseChapters finds the lines of show notes that start with a time.
func parseChapters(notes string, length float64) ([]Chapter, error) {
	chapters := []Chapter{}
	for line := range strings.Lines(notes) {
		stamp, title, _ := strings.Cut(strings.TrimSpace(line), " ")
		start, ok := parseTime(stamp)
		switch {
		case !ok:
			continue
		case start >= length:
			return nil, fmt.Errorf("the chapter at %s starts after the recording ends", stamp)
		case len(chapters) > 0 && start <= chapters[len(chapters)-1].Start:
			return nil, fmt.Errorf("the chapter at %s is out of order", stamp)
		}
		chapters = append(chapters, Chapter{start, strings.TrimLeft(title, " -")})
	}
	return chapters, nil
}

// parseTime reads m:ss or h:mm:ss.
func parseTime(stamp string) (seconds float64, ok bool) {
	parts := strings.Split(stamp, ":")
	for _, part := range parts {
		n, err := strconv.ParseUint(part, 10, 16)
		if err != nil {
			return 0, false
		}
		seconds = seconds*60 + float64(n)
	}
	return seconds, len(parts) == 2 || len(parts) == 3
}

func slug(title string) string {
	words := strings.FieldsFunc(strings.ToLower(title), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return strings.Join(words, "-")
}
