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

const secretName = `(?i:token|secret|passw(?:or)?d|passphrase|credential|api[_-]?key|access[_-]?key|private[_-]?key)`

// shortName counts only as a whole word, and not for variables: PWD is a folder.
const shortName = `(?i:(?:\w+[_.-])?(?:pass|pwd|pw|auth))`

var (
	secretVariable = regexp.MustCompile(secretName)
	secretSetting  = regexp.MustCompile(`((?:` + secretName + `[\w.-]*|\b` + shortName + `)=)[^\s'"]+`)
	secretFlag     = regexp.MustCompile(`^--?(?:[\w.-]*` + secretName + `[\w.-]*|` + shortName + `)$`)
	// bareLogin is user:password@ at the start of an argument or a value, as in a MySQL address.
	bareLogin   = regexp.MustCompile(`((?:^|=)[\w.-]+:)(?:[^/\s]\S*)@`)
	urlPassword = regexp.MustCompile(`(://[^/\s:@]+:)[^/\s@]+@`)
)

// minSecret keeps settings such as USE_TOKEN=1 from masking every digit.
const minSecret = 6

var (
	mu      sync.Mutex
	known   = fromEnv(os.Environ())
	replace *strings.Replacer // nil until it is needed
)

func fromEnv(env []string) (secrets []string) {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		isPath := strings.HasSuffix(name, "_FILE") || strings.HasSuffix(name, "_PATH") || strings.HasSuffix(name, "_DIR")
		if len(value) >= minSecret && !isPath && secretVariable.MatchString(name) {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

func secrets() *strings.Replacer {
	mu.Lock()
	defer mu.Unlock()
	if replace == nil {
		var pairs []string
		for _, secret := range known {
			pairs = append(pairs, secret, Mask)
		}
		replace = strings.NewReplacer(pairs...)
	}
	return replace
}

// Also masks one more secret from now on.
func Also(secret string) {
	mu.Lock()
	defer mu.Unlock()
	if len(secret) >= minSecret {
		known, replace = append(known, secret), nil
	}
}

// Headers masks, from now on, the credentials in some HTTP headers: a server may echo them.
func Headers(header map[string][]string) {
	for name, values := range header {
		name = strings.ToLower(strings.ReplaceAll(name, "-", "_"))
		for _, value := range values {
			if strings.Contains(name, "auth") || name == "cookie" || secretVariable.MatchString(name) {
				Also(value[strings.LastIndexByte(value, ' ')+1:])
			}
		}
	}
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
		masked[i] = secretSetting.ReplaceAllString(bareLogin.ReplaceAllString(Text(arg), "${1}"+Mask+"@"), "${1}"+Mask)
	}
	return masked
}
