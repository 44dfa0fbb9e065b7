package redact

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
)

func TestDisguiseKeepsTheShapeAndLosesTheSecret(t *testing.T) {
	for _, c := range []struct{ name, text, secret, shape string }{
		{"", `{"user":"ann","password":"Tr0ub4dor\u00e9\n"}`, "Tr0ub4dor", `^\{"user":"ann","password":"[A-Z][a-z]\d[a-z]{2}\d[a-z]{3}\\u\d\d[a-f]\d\\n"\}$`},
		{"", "postgres://ann:swordfish9@db/x", "swordfish9", `^postgres://ann:[a-z]{9}\d@db/x$`},
		{"Authorization", "Bearer 00ff17ab", "00ff17ab", `^Bearer \d\d[a-f]{2}\d\d[a-f]{2}$`},
		{"Cookie", "sid=qwerty; theme=dark", "qwerty", `^sid=[a-z]{6}; theme=[a-z]{4}$`},
		{"Cookie", "c2VjcmV0MQ==", "c2VjcmV0MQ", `^\w{10}==$`},
		{"password", "é!", "é", `^[a-z]{3}$`},
		{"password", "7", "7", `^\d$`},
	} {
		got := Disguise(c.text)
		if c.name != "" {
			got = DisguiseWhole(c.name, c.text)
		}
		if strings.Contains(got, c.secret) || !regexp.MustCompile(c.shape).MatchString(got) || json.Valid([]byte(got)) != json.Valid([]byte(c.text)) {
			t.Errorf("%s %q became %q", c.name, c.text, got)
		}
	}
	if alone, within := DisguiseWhole("password", "swordfish9"), Disguise("password=swordfish9"); within != "password="+alone {
		t.Errorf("one secret became both %q and %q", alone, within)
	}
}
