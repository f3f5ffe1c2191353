package forge

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"
)

// ErrNoRequest is the error of Comment in a run that is for no pull or merge request.
var ErrNoRequest = errors.New("this run is for no pull request or merge request, so there is nowhere to comment")

// thread is the comments of one pull or merge request.
type thread struct {
	comments
	api endpoint
	// longest is how many characters a comment may have.
	longest int
	// escape keeps the platform from acting on a comment's text. It may be nil.
	escape func(string) string
}

// comments is a platform's API for a thread.
type comments interface {
	// own lists the comments that the token's account has written, the oldest first.
	own(ctx context.Context) ([]comment, error)
	create(ctx context.Context, body string) error
	edit(ctx context.Context, id int64, body string) error
}

type comment struct {
	id   int64
	body string
}

// patience bounds all the requests for one comment.
const patience = 2 * time.Minute

// Comment keeps one comment for each key up to date on the pull or merge request that the run is for. A text that is
// too long for the platform is cut, and says so. No error holds the token.
func Comment(ctx context.Context, getenv func(string) string, key, markdown string) error {
	job := currentJob(getenv)
	if job == nil {
		return ErrNoRequest
	}

	t, err := job.thread()
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()

	marker := "<!-- rehearse:" + url.QueryEscape(key) + " -->"
	if err := t.put(ctx, marker, t.body(marker, markdown)); err != nil {
		return t.api.explain(err)
	}
	return nil
}

func (t *thread) put(ctx context.Context, marker, body string) error {
	written, err := t.own(ctx)
	if err != nil {
		return err
	}

	for _, c := range written {
		// With a person's token, a reply that quotes the marker has the same author.
		if !strings.HasPrefix(c.body, marker) {
			continue
		}

		if asStored(c.body) == body {
			return nil
		}
		return t.edit(ctx, c.id, body)
	}
	return t.create(ctx, body)
}

// cutNotice goes above the text, where a code block or a <details> that the cut leaves open cannot hide it.
const cutNotice = "**This report is too long for a comment, so its end is cut off. The job has all of it.**"

func (t *thread) body(marker, markdown string) string {
	text := asStored(markdown)
	if t.escape != nil {
		text = t.escape(text)
	}

	body := marker + "\n\n" + text
	if utf8.RuneCountInString(body) > t.longest {
		characters := []rune(marker + "\n\n" + cutNotice + "\n\n" + text)
		body = string(characters[:t.longest])
	}
	return asStored(body)
}

// asStored takes out of a text what a platform may change when it stores it.
func asStored(text string) string {
	text = strings.ToValidUTF8(text, string(utf8.RuneError))
	text = strings.ReplaceAll(text, "\r", "")
	return strings.TrimRight(text, " \t\n")
}
