// Package redact keeps secrets out of stored runs and reports.
package redact

import (
	"os"
	"regexp"
	"strings"
	"sync"
)

// Mask stands where a secret was.
const Mask = "[redacted]"

const secretName = `(?i:token|secret|passw(?:or)?d|credential|api_?key|access_?key|private_?key)`

var (
	secretVariable = regexp.MustCompile(secretName)
	secretSetting  = regexp.MustCompile(`(` + secretName + `[\w.-]*=)[^\s'"]+`)
	secretFlag     = regexp.MustCompile(`^--?[\w.-]*` + secretName + `[\w.-]*$`)
	urlPassword    = regexp.MustCompile(`(://[^/\s:@]+:)[^/\s@]+@`)
)

// minSecret keeps settings such as USE_TOKEN=1 from masking every digit.
const minSecret = 6

var secrets = sync.OnceValue(func() *strings.Replacer { return fromEnv(os.Environ()) })

func fromEnv(env []string) *strings.Replacer {
	var pairs []string
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		isPath := strings.HasSuffix(name, "_FILE") || strings.HasSuffix(name, "_PATH") || strings.HasSuffix(name, "_DIR")
		if len(value) >= minSecret && !isPath && secretVariable.MatchString(name) {
			pairs = append(pairs, value, Mask)
		}
	}
	return strings.NewReplacer(pairs...)
}

// Text masks passwords in URLs, and the values of environment variables that are named like secrets.
func Text(s string) string {
	return urlPassword.ReplaceAllString(secrets().Replace(s), "${1}"+Mask+"@")
}

// Args masks secrets in command-line arguments, also those given as name=value or -name value.
func Args(args []string) []string {
	masked := make([]string, len(args))
	for i, arg := range args {
		if i > 0 && secretFlag.MatchString(args[i-1]) && !strings.HasPrefix(arg, "-") {
			arg = Mask
		}
		masked[i] = secretSetting.ReplaceAllString(Text(arg), "${1}"+Mask)
	}
	return masked
}
