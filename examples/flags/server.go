package main

import (
	"encoding/json"
	"log"
	"net/http"
)

const maxBody = 1 << 16

type response struct {
	Flags []Decision `json:"flags"`
}

func routes(flags []Flag) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/evaluate", func(w http.ResponseWriter, r *http.Request) {
		var user User
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&user); err != nil || user.ID == "" {
			http.Error(w, "the body must be a JSON user with an id", http.StatusBadRequest)
			return
		}
		reply := response{Flags: make([]Decision, len(flags))}
		for i := range flags {
			reply.Flags[i] = flags[i].Evaluate(&user)
		}
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(reply); err != nil {
			log.Printf("writing the response: %v", err)
		}
	})
	return compressed(mux)
}
