package redact

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// All secrets here are made up. Those that have an issuer's prefix are put together, so that no scanner takes them for real.

// forget drops the secrets that a test teaches.
func forget(t *testing.T) {
	t.Cleanup(func() { known.hashes, known.sorted, known.lengths = nil, 0, nil })
}

// checkMasks takes texts in which each secret is between « and ».
func checkMasks(t *testing.T, mask func(string) string, cases ...string) {
	t.Helper()
	for _, marked := range cases {
		text, want := strings.NewReplacer("«", "", "»", "").Replace(marked), lazy(`«[^»]*»`)().ReplaceAllString(marked, Mask)
		if got := mask(text); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		} else if again := mask(got); again != got {
			t.Errorf("masking %s again gave %s", got, again)
		}
	}
}

func TestShapes(t *testing.T) {
	checkMasks(t, Text,
		"postgres://me:«pw»@db/x", "redis://:«pw»@cache:6379/0", "amqp://a:«p@ss»@h1,amqp://b:«other»@h2", "smtp://me@mail.test:«pw»@host:25",
		"mongodb+srv://me:«a/b+c»@cluster/x", "https://«0123456789abcdef0123»@sentry.test/4", "jdbc:mysql://me:«pw»@db/x",
		"dial root:«p@s:s»@tcp(db:3306)/x failed", "root:«pw»@unix(/run/my.sock)/x", "root:«pw»@/x", "mysql://root:«pw»@tcp(db)/x",
		"jdbc:oracle:thin:scott/«tiger»@//db:1521/x", "scott/«tiger»@db.test:1521/x",
		"-----BEGIN RSA PRIVATE KEY-----«\nTUFERSBVUCBLRVk=\nTUFERSBVUA==\n»-----END RSA PRIVATE KEY-----",
		"/a/«eyJhbGciOiJ.bWFkZS11cA.c2ln» b", "key «sk_"+"live_0000madeup0000madeup»", "sent Bearer «made.up-123»", "Basic «bWU6bWFkZXVw»",
		// These only look like secrets.
		"http://host:80/@me", "http://host:8080?to=a@b.test", "http://[::1]:80/@me", `"postgres://%s:%s@%s"`, "git@host:team/x.git", "ssh://git@host/x",
		"/go/pkg/mod/golang.org/x/tools@v0.1.0/go/a.go:12", "example/mod@v1.2.3/a.go:120", "Bearer authentication", "Basic functions", "password := read(token)",
	)
}

func TestOutputAlsoMasksByName(t *testing.T) {
	checkMasks(t, Output,
		"host=db password=«pw» dbname=x", "host=db password='«a \\' b»' dbname=x", "Server=db;Password=«a b»;Database=x", "Driver=x;PWD={«a;b»};UID=me",
		"AccountName=a;AccountKey=«bWFkZSB1cA==»;Suffix=x", "GET /a?q=1&access_token=«abc»&page=2", `{"user":"me","apiKey": "«abc»"}`, `"{\"secret\":\"«abc»\"}"`,
		"{User:me Password:«opensesame»}", "map[Authorization:[«Token abc»] Cookie:[«a=1; b=2»] Accept:[*/*]]", "Cookie: «a=1; b=2»\nHost: x", "args [--db-pass «abc» -v]",
		// These are no secrets.
		"token.go:12: bad token: unexpected EOF", "--- PASS: TestToken2 (0.1s)", "BenchmarkLex/tokens=1000-8", "key=orders sort_key=date", "author=me bypass=it",
		"token_ttl=30s auth=none", "go/token.(*File).Pos(0xc000012345)", "tokenizer=bpe", "if password == other {",
	)
}

func TestVariables(t *testing.T) {
	forget(t)
	keyFile := filepath.Join(t.TempDir(), "key.json")
	if err := os.WriteFile(keyFile, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	Environment([]string{
		"API_TOKEN=made-up-1", "DB_PASS=made-up-2", "MYSQL_PWD=made-up-3", "STRIPE_KEY=made-up-4", "PGPASSWORD=made-up-4-longer", "SMTP_PASS_PROD=a b&c/5",
		"DATABASE_URL=postgres://me:made%40up6@db/x", "MYSQL_DSN=root:made-up-7@tcp(db)/x", "PG_DSN=host=db password=made-up-8 dbname=orders", "API_KEYS=madeup9madeup9,madeup0madeup0",
		"ADO=Password=made-up-11;Server=localhost", "SHORT_PASSWORD=x9!z",
		"PWD=/somewhere/else", "MAX_TOKENS=100000", "USE_TOKEN=false", "TOKEN_FILE=/run/token", "CACHE_KEY=customers", "GOOGLE_APPLICATION_CREDENTIALS=" + keyFile,
		"IMAGE=golang:1.26-alpine@sha256:abc", "GIT_AUTHOR=someone",
	})
	checkMasks(t, Text,
		"«made-up-1» x«made-up-2»x «made-up-3», «made-up-4» «made-up-4-longer»", "«a b&c/5» ?q=«a+b%26c%2F5» «a b\\u0026c/5»", "«made@up6» «made-up-7» «made-up-8»",
		"«madeup0madeup0» «made-up-11» «x9!z»", "/somewhere/else 100000 false /run/token customers orders localhost 1.26-alpine someone "+keyFile,
	)
}

func TestAPasswordThatIsAWordDamagesNoName(t *testing.T) {
	forget(t)
	folder := filepath.Join(t.TempDir(), "billing")
	if err := os.Mkdir(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	Environment([]string{"POSTGRES_PASSWORD=billing", "DB_PASS=123456", "PGPASSWORD=test"})
	checkMasks(t, Text,
		"cannot log in with «billing».", "billing://me:«billing»@db", "/reset/«billing»", "localhost:80/reset/«billing»", "to%3D«billing»", "pin «123456»",
		"example.test/billing.Open", "billing.(*DB).Query", "main.(*billing).Query", "/src/billing/db.go:12", "billing.go:3", "./billing", "BenchmarkQuery/billing",
		"billingql", filepath.ToSlash(folder)+"/x", "0.123456 s, 91234567 B", "go test",
	)
	document := `{"kind":"billing","function":"x.F","why":"it said billing <&>","n":123456}`
	if got := string(JSON([]byte(document))); got != strings.Replace(document, "said billing", "said "+Mask, 1) {
		t.Errorf("got %s", got)
	}
}

func TestStockPasswordsAreMaskedOnlyInTheirPlace(t *testing.T) {
	forget(t)
	Environment([]string{"DATABASE_URL=postgres://postgres:postgres@db", "DB_PASS=password"})
	checkMasks(t, Text, "package postgres // needs a password", "postgres://postgres:«postgres»@db")
	if InSource(`open("root:password@tcp(db)/x")`) || !InSource(`open("root:made-up-1@tcp(db)/x")`) {
		t.Error("a stock password and a real one are not told apart")
	}
}

func TestArgs(t *testing.T) {
	forget(t)
	const marked = "-ldflags=-X main.apiKey=«made-up-1» -s|-password|«made up 2»|-db=postgres://me:«pw»@db/x|-tags=fast|-token|-v|root:«p@ss»@db/x|" +
		"-pwd=«a b»|-bypass|on|http://host:80/@me|golang.org/x/tools@v1|--stripe-key|«made-up-3»|--max-tokens|500|-no-auth|in.txt|-key|orders"
	mask := func(line string) string { return strings.Join(Args(strings.Split(line, "|")), "|") }
	checkMasks(t, mask, marked)
	Arguments(strings.Split(strings.NewReplacer("«", "", "»", "").Replace(marked), "|"))
	checkMasks(t, Text, "«made-up-1» «made up 2» «made-up-3» in.txt orders")
}

func TestRestoreNeedsNeitherTheEnvironmentNorTheSameRules(t *testing.T) {
	forget(t)
	stored := []string{"-x", "a" + Mask + "z", "--stripe-key", "stored-in-the-clear"}
	for _, other := range [][]string{{"-x", "ab"}, {"-y", "amade-up-1z", stored[2], stored[3]}, {"-x", "made-up-1", stored[2], stored[3]}} {
		if Restore(stored, other) {
			t.Errorf("%q passed", other)
		}
	}
	if !Restore(stored, []string{"-x", "amade-up-1z", stored[2], stored[3]}) || Text("made-up-1") != Mask {
		t.Error("the same arguments were refused, or their secret was not learned")
	}
}

func TestHeaders(t *testing.T) {
	forget(t)
	Headers(map[string][]string{
		"Authorization": {"Bearer opensesame", "Basic bWU6bWFkZS11cC0z"}, "X-Api-Key": {"k-123456"}, "Accept": {"text/html"}, "Cookie": {`a=made-up-1; lang=en; b="made-up-2"`},
	})
	checkMasks(t, Text, "«opensesame» «k-123456» «made-up-1» «made-up-2» «made-up-3» text/html en")
}

func TestShortenLeavesNoPartOfASecret(t *testing.T) {
	forget(t)
	Also("made-up-0123456789")
	for most := range 40 {
		if got := Shorten("panic: made-up-0123456789 x://a:hunter2@h", most); strings.Contains(got, "mad") || strings.Contains(got, "hun") || len(got) > most {
			t.Errorf("got %q", got)
		}
	}
}

func FuzzMasks(f *testing.F) {
	f.Add(`a://b:c@d password="e\" -token f Cookie: g`)
	f.Add("pass =\\")
	f.Fuzz(func(t *testing.T, text string) {
		args := strings.Split(text, " ")
		if !slices.EqualFunc(Args(args), args, Matches) && json.Valid([]byte(`"`+text+`"`)) && strings.ToValidUTF8(text, "") == text {
			t.Errorf("%q does not match its own masks", args)
		}
		document, _ := json.Marshal([]string{text, Output(text)})
		if !json.Valid(JSON(document)) || len(Overwrite([]byte(text))) != len(text) {
			t.Errorf("%q was damaged", text)
		}
	})
}
