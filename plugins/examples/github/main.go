// Github is an example plugin. It counts a GitHub webhook's events for each repository,
// and tells a chat channel of issues, pull requests and releases.
package main

import (
	"cmp"
	"fmt"

	"github.com/wasmbus/wasmbus/sdk"
)

func init() {
	sdk.Require("state", "http")
	sdk.Handle("github.*", count, sdk.Name("count"))
	sdk.Handle("github.issues", announce, sdk.Name("announce"), sdk.AlsoTypes("github.pull_request", "github.release"))
	sdk.Handle("notice.post", post)
	sdk.Handle("notice.lost", lost)
}

func main() {}

// An Event is what every payload may have. One about an organisation has no repository.
type Event struct {
	Repository struct {
		Name string `json:"full_name"`
	} `json:"repository"`
}

// count adds without reading, so a busy repository's events never conflict.
func count(c *sdk.Context, e Event) error {
	if e.Repository.Name == "" {
		return nil
	}
	return c.State.Add("events/"+e.Repository.Name, 1)
}

// A Change is an event about an issue, a pull request or a release.
type Change struct {
	Event
	Action      string  `json:"action"`
	Issue       Subject `json:"issue"`
	PullRequest Subject `json:"pull_request"`
	Release     Subject `json:"release"`
}

// A Subject has a number and a title, or for a release a tag.
type Subject struct {
	Number int    `json:"number"`
	Title  string `json:"title"`
	Tag    string `json:"tag_name"`
	URL    string `json:"html_url"`
}

// announce leaves the posting to a message of its own, which has its own rate and retries.
func announce(c *sdk.Context, e Change) error {
	s := cmp.Or(e.Issue, e.PullRequest, e.Release)
	var what string
	switch c.Type {
	case "github.issues":
		what = fmt.Sprintf("issue #%d %s: %s", s.Number, e.Action, s.Title)
	case "github.pull_request":
		what = fmt.Sprintf("pull request #%d %s: %s", s.Number, e.Action, s.Title)
	default:
		what = fmt.Sprintf("release %s %s", s.Tag, e.Action)
	}
	c.Dispatch(sdk.Message{
		Type:      "notice.post",
		Body:      Notice{Text: fmt.Sprintf("[%s] %s %s", e.Repository.Name, what, s.URL)},
		OnFailure: &sdk.Message{Type: "notice.lost"},
	})
	return nil
}
