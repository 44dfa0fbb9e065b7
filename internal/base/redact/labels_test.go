package redact

import "testing"

func TestLabelsInAPanicAreMaskedAsInAProfile(t *testing.T) {
	for _, c := range [][2]string{
		{`goroutine 1 [running] {route: /x, token: opensesame}:`, `goroutine 1 [running] {route: /x, token: "[redacted]"}:`},
		{`goroutine 1 [running] {a: , session: a81bc77de902ff}:`, `goroutine 1 [running] {a: , session: "[redacted]"}:`},
		{`web-1 | goroutine 9 gp=0xc0 m=nil [select] {stripe_key: abcdef}:`, `web-1 | goroutine 9 gp=0xc0 m=nil [select] {stripe_key: "[redacted]"}:`},
		{`goroutine 7 [select labels:{"auth": "a b"}]:`, `goroutine 7 [select labels:{"auth": "[redacted]"}]:`},
		{`goroutine 1 [running] {stripe_key: "cut sho`, `goroutine 1 [running] {stripe_key: "[redacted]"`},
		{`{"log":"goroutine 1 [running] {token: \"a-b\"}:"}`, `{"log":"goroutine 1 [running] {token: \"[redacted]\"}:"}`},
		{`goroutine 1 [running] {tenant: acme}:`, `goroutine 1 [running] {tenant: acme}:`},
	} {
		const before, after = "panic: boom\n\n", "\nmain.f({0x1, 0x2})\n"
		if got := Output(before + c[0] + after); got != before+c[1]+after {
			t.Errorf("%s became %s", c[0], got)
		}
	}
}
