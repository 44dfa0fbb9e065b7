package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

// passwordHashes are the packages whose work is meant to be costly.
// Since Go 1.24: crypto/pbkdf2.
var passwordHashes = [][2]string{
	{"golang.org/x/crypto/bcrypt.", "bcrypt"}, {"golang.org/x/crypto/scrypt.", "scrypt"}, {"golang.org/x/crypto/argon2.", "Argon2"},
	{"golang.org/x/crypto/pbkdf2.", "PBKDF2"}, {"crypto/pbkdf2.", "PBKDF2"},
}

// passwordHash names the password hash that a cost is part of, if any.
func passwordHash(c evidence.Cost) string {
	// A hash that only test code calls is the code that is being worked on, so the site itself does not count then.
	frames := c.Beneath
	if !strings.HasSuffix(c.Caller.File, "_test.go") && !isRaised(c) {
		frames = slices.Concat(c.Above, []stack.Frame{c.Site}, c.Beneath)
	}
	for _, f := range frames {
		if name := byPrefix(passwordHashes, f.Function); name != "" {
			return name
		}
	}
	return ""
}

func isSlowOnPurpose(c evidence.Cost) bool { return passwordHash(c) != "" }

func describePasswordHash(f *result.Finding, c evidence.Cost) {
	f.Message, f.MostGain, f.OnPurpose = "a password is hashed with "+passwordHash(c)+", which is slow on purpose", 0, true
	f.Facts = []string{"Its cost protects the passwords, so do not lower it."}
	f.Advice = "call " + stack.Short(f.Function) + " only to log in or to set a password, and let other requests carry a session or a token"
}

var (
	readingRoute = regexp.MustCompile(`^(GET|HEAD) `)
	loginRoute   = regexp.MustCompile(`(?i)log.?[io]n|sign.?(in|up)|regist|auth|token|session|passw`)
)

// adviseOnPasswords words the advice on a password hash by the routes that pay for it. The findings must have their routes.
func (d *diagnoser) adviseOnPasswords() {
	for i := range d.Findings {
		f := &d.Findings[i]
		if !f.OnPurpose || len(f.Routes) == 0 {
			continue
		}
		var names, misplaced []string
		for _, r := range f.Routes {
			names = append(names, r.Route)
			if readingRoute.MatchString(r.Route) && !loginRoute.MatchString(r.Route) {
				misplaced = append(misplaced, r.Route)
			}
		}
		if len(misplaced) > 0 {
			// The hash is meant to be slow, but these requests are not.
			f.OnPurpose = false
			f.Advice = fmt.Sprintf("requests to %s pay for the hash: check the password once, and let later requests carry a session or a token", misplaced[0])
			continue
		}
		var paying, all int64
		for _, r := range d.Routes {
			if all += r.Requests; slices.Contains(names, r.Route) {
				paying += r.Requests
			}
		}
		if paying > 0 {
			f.Advice = fmt.Sprintf("leave the hash as it is. %s of the requests went to %s: if real traffic has fewer of them, send fewer, so that the other costs show",
				unit.Percent(float64(paying)/float64(all)), unit.List(names))
		}
	}
}
