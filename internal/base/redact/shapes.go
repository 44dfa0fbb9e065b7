package redact

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// lazy compiles a pattern when it is first needed. Most texts need none, and programs that import the probe start sooner.
func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// shape is a form by which a secret can be told with no name beside it.
type shape struct {
	// hints spare most texts the pattern, which can match only if one of them is there.
	hints []string
	// The first group of the pattern is the secret.
	pattern func() *regexp.Regexp
	// confirm, if it is set, checks the secret further, given the text after it.
	confirm func(secret, after string) bool
}

var shapes = []shape{
	// A password in a URL. It may hold an @, and the user may be missing, as with Redis.
	{hints: []string{"://"}, pattern: lazy(`://[^/\s:"\[]*:([^/\s"]+)@`), confirm: isNoPort},
	// The same, with a slash that should have been escaped.
	{hints: []string{"://"}, pattern: lazy(`://[\w.-]*:([^/\s"@]*/[^\s"@]*)@[\w\[]`), confirm: isNoPort},
	// A token in the place of the user, as Sentry and git hosts have it.
	{hints: []string{"://"}, pattern: lazy(`://([\w-]{16,})@`)},
	// MySQL's user:password@tcp(host)/db and user:password@/db.
	{hints: []string{"@tcp", "@unix(", "@cloudsql", "@(", "@/"}, pattern: lazy(`[\w.-]:([^\s/"][^\s"]*?)@(?:tcp[46]?\(|unix\(|cloudsql[\w-]*\(|\(|/(?:[^/]|$))`), confirm: isLoginOnly},
	// Oracle's user/password@host:port. A module's path@version has no port.
	{hints: []string{"@"}, pattern: lazy(`(?:^|[\s=:"'])\w+/([^\s/@"]+)@(?://)?[a-zA-Z0-9][\w.-]*:\d{2,5}(?:[/:\s"']|$)`)},
	// A private key, also one that is cut short or has its line feeds escaped.
	{hints: []string{"PRIVATE KEY"}, pattern: lazy(`-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----((?:[\w+/=\s\\:,]|-[^-]){16,})`)},
	// A JSON web token, signed or encrypted.
	{hints: []string{"eyJ"}, pattern: lazy(`(eyJ[\w-]{6,}\.(?:[\w-]{6,}|\.[\w-]+)(?:\.[\w-]*)(?:\.[\w-]+)*)`)},
	{hints: []string{"v2.", "v3.", "v4."}, pattern: lazy(`\b(v[234]\.(?:local|public)\.[\w.-]{40,})`)}, // PASETO
	// Keys whose issuers give them a prefix.
	{
		hints: []string{"k_live_", "k_test_", "whsec_", "ghp_", "gho_", "ghs_", "ghu_", "ghr_", "github_pat_", "glpat-", "xox", "AKIA", "ASIA", "AIza"},
		pattern: lazy(`\b((?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}|gh[posur]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|` +
			`xox[abprs]-[\w-]{16,}|A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{35})`),
	},
	{hints: []string{"Bearer "}, pattern: lazy(`\bBearer ([\w.~+/-]{7,}[\w+/-]=*)`), confirm: func(token, _ string) bool {
		return strings.ContainsAny(token, "0123456789")
	}},
	{hints: []string{"Basic "}, pattern: lazy(`\bBasic ([A-Za-z0-9+/]{8,}=*)`), confirm: func(encoded, _ string) bool {
		_, ok := basicPassword(encoded)
		return ok
	}},
}

// bareLogin is user:password@host. It counts only at the start of an argument or a value.
var bareLogin = shape{hints: []string{"@"}, pattern: lazy(`(?:^|=)[\w.-]+:([^/\s]\S*)@`), confirm: func(password, after string) bool {
	isImage := strings.HasPrefix(after, "@sha256:")
	return !isImage && isNoPort(password, after) && isLoginOnly(password, after)
}}

var port = lazy(`^\d{1,5}[/?#,]`)

// isNoPort tells a password from the rest of an address such as host:80/@me.
func isNoPort(secret, _ string) bool { return !port().MatchString(secret) }

// isLoginOnly refuses a match that starts before the address does, as in jdbc:mysql://user:password@.
func isLoginOnly(secret, _ string) bool { return !strings.Contains(secret, "://") }

// basicPassword decodes the credentials of basic authentication.
func basicPassword(encoded string) (password string, ok bool) {
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	_, password, ok = strings.Cut(string(decoded), ":")
	return password, ok && err == nil && consistsOf(string(decoded), func(c byte) bool { return c >= ' ' })
}

func findShapes(text string) (found []span) {
	for _, s := range shapes {
		found = append(found, s.find(text)...)
	}
	return found
}

func (s shape) find(text string) (found []span) {
	if !slices.ContainsFunc(s.hints, func(hint string) bool { return strings.Contains(text, hint) }) {
		return nil
	}
	for _, at := range s.pattern().FindAllStringSubmatchIndex(text, -1) {
		secret := text[at[2]:at[3]]
		if !isPlaceholder(secret) && (s.confirm == nil || s.confirm(secret, text[at[3]:])) {
			found = append(found, span{start: at[2], end: at[3]})
		}
	}
	return found
}
