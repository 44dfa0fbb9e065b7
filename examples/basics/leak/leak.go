// Package leak asks several replicas the same question, and takes the first answer.
package leak

// Replica answers a query.
type Replica func(query string) string

// First returns the answer of the replica that is quickest.
func First(query string, replicas []Replica) string {
	answers := make(chan string)
	for _, ask := range replicas {
		go func() { answers <- ask(query) }()
	}
	return <-answers
}
