// Podcast is an example plugin. A chain takes an episode through three steps, and a
// hook hears of any that fails for good.
package main

import (
	"errors"
	"fmt"

	"github.com/wasmbus/wasmbus/sdk"
)

func init() {
	sdk.Require("state")
	sdk.HandleResult("podcast.process", process)
	sdk.HandleResult("podcast.optimize", optimize)
	sdk.HandleResult("podcast.release", release)
	sdk.Handle("podcast.failed", failed)
}

func main() {}

// An Upload is what a producer sends.
type Upload struct {
	ID    int    `json:"id"`
	Title string `json:"title"`
	// Notes are show notes. A line such as "1:05 Questions" starts a chapter.
	Notes string `json:"notes"`
	Audio Audio  `json:"audio"`
}

// An Episode is what the steps keep in state for each other.
type Episode struct {
	Title    string    `json:"title"`
	Chapters []Chapter `json:"chapters"`
	Audio    Audio     `json:"audio"`
}

// A Ref is the body of the later steps and of the hook.
type Ref struct {
	ID int `json:"id"`
}

func (r Ref) key() string { return fmt.Sprint("episode/", r.ID) }

func (r Ref) load(c *sdk.Context) (e Episode, err error) {
	found, err := c.State.Get(r.key(), &e)
	if err == nil && !found {
		err = sdk.Permanent(fmt.Errorf("episode %d has not been processed", r.ID))
	}
	return e, err
}

// Processed is the result of podcast.process.
type Processed struct {
	Seconds  float64 `json:"seconds"`
	Chapters int     `json:"chapters"`
}

func process(c *sdk.Context, u Upload) (Processed, error) {
	if u.Audio.Rate <= 0 || len(u.Audio.Samples) == 0 {
		return Processed{}, sdk.Permanent(errors.New("the upload needs audio, with a rate and samples"))
	}
	chapters, err := parseChapters(u.Notes, u.Audio.seconds())
	if err != nil {
		return Processed{}, sdk.Permanent(err)
	}
	return Processed{u.Audio.seconds(), len(chapters)}, c.State.Set(Ref{u.ID}.key(), Episode{u.Title, chapters, u.Audio})
}

// Optimized is the result of podcast.optimize.
type Optimized struct {
	Seconds float64 `json:"seconds"`
	GainDB  float64 `json:"gain_db"`
}

func optimize(c *sdk.Context, r Ref) (Optimized, error) {
	e, err := r.load(c)
	if err != nil {
		return Optimized{}, err
	}
	lead := e.Audio.trimSilence()
	if len(e.Audio.Samples) == 0 {
		return Optimized{}, sdk.WithCode(sdk.Permanent(errors.New("the recording is silent")), "silent")
	}
	for i, chapter := range e.Chapters {
		e.Chapters[i].Start = min(max(chapter.Start-lead, 0), e.Audio.seconds())
	}
	gain := e.Audio.normalize()
	return Optimized{e.Audio.seconds(), gain}, c.State.Set(r.key(), e)
}

// A Release is the body of podcast.release.
type Release struct {
	ID int `json:"id"`
	// Outage stands in for a CDN, which this example lacks: so many attempts fail.
	Outage int `json:"outage"`
}

// Released is the episode's entry in the feed.
type Released struct {
	URL      string    `json:"url"`
	Chapters []Chapter `json:"chapters"`
}

func release(c *sdk.Context, r Release) (Released, error) {
	e, err := Ref{r.ID}.load(c)
	if err != nil {
		return Released{}, err
	}
	if c.Attempt <= r.Outage {
		return Released{}, errors.New("the CDN is busy")
	}
	var cdn string
	if _, err := c.Config("cdn", &cdn); err != nil {
		return Released{}, sdk.Permanent(err)
	}
	entry := Released{fmt.Sprintf("%s/%d-%s.wav", cdn, r.ID, slug(e.Title)), e.Chapters}
	return entry, c.State.Set(fmt.Sprint("feed/", r.ID), entry)
}

func failed(c *sdk.Context, r Ref) error {
	if c.Failed == nil {
		return sdk.Permanent(errors.New("podcast.failed is only for use as a hook"))
	}
	c.Log.Warn("an episode was not released", "episode", r.ID, "step", c.Failed.Message.Type, "why", c.FailedError().Message)
	return c.State.Add("failures", 1)
}
