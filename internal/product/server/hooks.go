package server

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/internal/product/app"
	"github.com/wasmbus/wasmbus/internal/product/webhook"
)

func newWebhooks(a *app.App) (map[string]*webhook.Webhook, error) {
	hooks := map[string]*webhook.Webhook{}
	for _, hook := range a.Config.Webhooks {
		if err := hook.CheckSecrets(); err != nil {
			return nil, a.Config.Errorf(hook.Line, "webhooks.%s.secret: %w", hook.Name, err)
		}
		// If the message's transport is known without a request, check it now, at start.
		if hook.Type.IsConstant() || hook.Transport != "" {
			if _, err := a.Bus.Check(hook.Sample()); err != nil {
				return nil, a.Config.Errorf(hook.Line, "webhooks.%s: %w", hook.Name, err)
			}
		}
		hooks[hook.Name] = &hook.Webhook
	}
	return hooks, nil
}

func (s *Server) postHook(w http.ResponseWriter, r *http.Request) error {
	hook := s.hooks[r.PathValue("name")]
	err := s.deliver(w, r, hook)
	if err != nil {
		s.noteRefusal(r, hook, problemOf(err))
	}
	return err
}

// deliver is given a nil hook for a name that the config lacks.
func (s *Server) deliver(w http.ResponseWriter, r *http.Request, hook *webhook.Webhook) error {
	budget := &s.anonymous
	if hook == nil || hook.NeedsToken() {
		if err := s.access.check(r, senders); err != nil {
			return err
		}
		budget = &s.trusted
	}
	if hook == nil {
		return problemf(http.StatusNotFound, "there is no webhook named %q", r.PathValue("name"))
	}
	data, release, err := readBody(w, r, s.requestLimit(), budget)
	if err != nil {
		return err
	}
	defer release()

	request := &webhook.Request{Header: r.Header, Query: r.URL.RawQuery, Body: data}
	handshake, err := hook.Accept(request, time.Now())
	if err != nil {
		return problemf(http.StatusUnauthorized, "%v", err)
	} else if handshake != nil {
		s.reply(w, http.StatusOK, "text/plain; charset=utf-8", handshake)
		return nil
	}
	m, err := hook.Message(request)
	if lack, ok := errors.AsType[*abi.FieldError](err); ok {
		return badField(lack.Field, "%s", lack.Reason)
	}
	if hook.Key != "" && m.Key == "" {
		s.noteKeyless(hook, request)
	}
	return s.dispatch(w, r, batch{
		messages: []abi.Message{m}, keyHeader: strings.Trim(string(hook.Unique), "{}"), noReceipt: hook.WantsEmptyAnswer(),
	})
}

// noteKeyless makes a misspelt key show, as its deliveries would otherwise lose their order unseen.
func (s *Server) noteKeyless(hook *webhook.Webhook, request *webhook.Request) {
	if total, log := s.keyless.Add(hook.Name, time.Now()); log {
		s.app.Log.Warn("a webhook's delivery lacks a part of its key, so it runs in no order", "webhook", hook.Name,
			"total", total, "error", hook.MissingKey(request))
	}
}

// noteRefusal makes a wrong secret show, as only the sender sees the answer.
func (s *Server) noteRefusal(r *http.Request, hook *webhook.Webhook, p *problem) {
	if len(p.Errors) > 0 {
		return // it was taken, and an inline handler failed
	}
	kind := webhook.Refusal{Status: p.Status}
	if hook != nil {
		kind.Webhook = hook.Name
	}
	if total, log := s.app.Refusals.Add(kind, time.Now()); log {
		s.app.Log.Warn("a webhook's delivery was refused", "webhook", kind.Webhook, "status", p.Status,
			"from", r.RemoteAddr, "total", total, "error", p.Detail[:min(len(p.Detail), 300)])
	}
}
