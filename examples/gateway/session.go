package main

// Account is a caller, and what it may do.
type Account struct {
	Tenant string
	Grants []Grant
}

// Grant is one right, and who gave it.
type Grant struct {
	Scope, Issuer string
}

// Step is one thing that was done for a request.
type Step struct {
	Name, Detail string
}

// Session is what is known of one request. Its steps are logged if the request fails.
type Session struct {
	Tenant string
	Scopes []string

	steps [64]Step
	count int
}

func newSession(a *Account) *Session {
	return &Session{Tenant: a.Tenant, Scopes: scopes(a)}
}

// Note records a step, if there is room for it.
func (s *Session) Note(name, detail string) {
	if s.count < len(s.steps) {
		s.steps[s.count] = Step{name, detail}
		s.count++
	}
}

// Steps returns what has been noted.
func (s *Session) Steps() []Step { return s.steps[:s.count] }

func scopes(a *Account) []string {
	var scopes []string
	for _, grant := range a.Grants {
		scopes = append(scopes, grant.Scope)
	}
	return scopes
}
