//go:build slow

package html_test

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"golang.org/x/net/websocket"

	"whet.example/whet/internal/measure/fixture"
)

// firefox speaks WebDriver BiDi, since Firefox does not have Chromium's protocol.
type firefox struct {
	t      testing.TB
	conn   *websocket.Conn
	tab    string
	lastID int
}

type object = map[string]any

func startFirefox(t testing.TB, path string) driver {
	const origin = "http://127.0.0.1"
	home := t.TempDir()
	// No name is looked up, so that the browser's own services reach nothing.
	fixture.Must(t, os.WriteFile(filepath.Join(home, "user.js"), []byte(`user_pref("network.dns.disabled", true);`), 0o600))
	ctx, expire := context.WithTimeout(context.Background(), patience)
	cmd := exec.CommandContext(ctx, path, "--headless", "--no-remote", "--profile", home, "--remote-debugging-port", "0", "--remote-allow-origins", origin)
	cmd.Env = append(os.Environ(), "HOME="+home)
	log, err := cmd.StderrPipe()
	fixture.Must(t, err)
	fixture.Must(t, cmd.Start())
	f := &firefox{t: t}
	t.Cleanup(func() {
		if f.conn == nil || f.call("browser.close", object{}, nil) != nil {
			expire()
		}
		_ = cmd.Wait() // it may have been killed
		expire()
	})
	address := ""
	for lines := bufio.NewScanner(log); address == "" && lines.Scan(); {
		_, address, _ = strings.Cut(lines.Text(), "WebDriver BiDi listening on ")
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	f.conn, err = websocket.Dial(address+"/session", "", origin)
	fixture.Must(t, err)
	var tab struct{ Context string }
	fixture.Must(t, f.call("session.new", object{"capabilities": object{}}, nil))
	fixture.Must(t, f.call("browsingContext.create", object{"type": "tab"}, &tab))
	f.tab = tab.Context
	fixture.Must(t, f.call("session.subscribe", object{"events": []string{"log.entryAdded", "network.beforeRequestSent"}, "contexts": []string{f.tab}}, nil))
	return f
}

// call sends a command, and judges the events that come before its answer.
func (f *firefox) call(method string, params object, result any) error {
	f.lastID++
	if err := websocket.JSON.Send(f.conn, object{"id": f.lastID, "method": method, "params": params}); err != nil {
		return err
	}
	for {
		var m struct {
			ID                     int
			Method, Error, Message string
			Result                 json.RawMessage
			Params                 struct {
				Text    string
				Request struct{ URL string }
			}
		}
		err := websocket.JSON.Receive(f.conn, &m)
		switch url := m.Params.Request.URL; {
		case err != nil:
			return err
		case m.Method == "log.entryAdded":
			f.t.Errorf("the console says: %s", m.Params.Text)
		case url != "" && !strings.HasPrefix(url, "data:") && !strings.HasPrefix(url, "file:"): // Firefox's own font for bullets is data
			f.t.Errorf("the page asks for %.200s", url)
		case m.ID != f.lastID:
		case m.Error != "":
			return fmt.Errorf("%s: %s: %s", method, m.Error, m.Message)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(m.Result, result)
		}
	}
}

func (f *firefox) navigate(url string) error {
	return f.call("browsingContext.navigate", object{"context": f.tab, "url": url, "wait": "complete"}, nil)
}

func (f *firefox) resize(width, height int) error {
	return f.call("browsingContext.setViewport", object{"context": f.tab, "viewport": object{"width": width, "height": height}}, nil)
}

func (f *firefox) evaluate(script string) ([]byte, error) {
	var answer struct {
		Result           any
		ExceptionDetails *struct{ Text string }
	}
	if err := f.call("script.evaluate", object{"expression": script, "target": object{"context": f.tab}, "awaitPromise": false}, &answer); err != nil {
		return nil, err
	}
	if answer.ExceptionDetails != nil {
		return nil, fmt.Errorf("%s, in %s", answer.ExceptionDetails.Text, script)
	}
	return json.Marshal(plainValue(answer.Result))
}

// plainValue takes the types out of one of the protocol's values.
func plainValue(remote any) any {
	typed, _ := remote.(object)
	items, _ := typed["value"].([]any)
	switch typed["type"] {
	case "array":
		for i, item := range items {
			items[i] = plainValue(item)
		}
		return items
	case "object":
		fields := object{}
		for _, item := range items {
			pair, _ := item.([]any)
			fields[fmt.Sprint(pair[0])] = plainValue(pair[1])
		}
		return fields
	}
	return typed["value"]
}

func (f *firefox) perform(device string, actions []object) error {
	return f.call("input.performActions", object{"context": f.tab, "actions": []object{{"type": device, "id": device, "actions": actions}}}, nil)
}

func (f *firefox) point(x, y float64, clicks int) error {
	actions := []object{{"type": "pointerMove", "x": int(x), "y": int(y)}}
	for range clicks {
		actions = append(actions, object{"type": "pointerDown", "button": 0}, object{"type": "pointerUp", "button": 0})
	}
	// Releasing the device keeps the next click from counting as the second of this one.
	return cmp.Or(f.perform("pointer", actions), f.call("input.releaseActions", object{"context": f.tab}, nil))
}

var webDriverKeys = strings.NewReplacer(kb.Backspace, "\ue003", kb.Escape, "\ue00c", kb.PageDown, "\ue00f", kb.ArrowUp, "\ue013", kb.ArrowDown, "\ue015")

func (f *firefox) press(keys string) error {
	var actions []object
	for _, key := range webDriverKeys.Replace(keys) {
		actions = append(actions, object{"type": "keyDown", "value": string(key)}, object{"type": "keyUp", "value": string(key)})
	}
	return f.perform("key", actions)
}

func (f *firefox) pdf() ([]byte, error) {
	var printed struct{ Data []byte }
	err := f.call("browsingContext.print", object{"context": f.tab}, &printed)
	return printed.Data, err
}
