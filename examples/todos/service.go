package main

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"sync"
)

// Todo is what the service stores.
type Todo struct {
	ID     int64  `json:"id"`
	UserID int    `json:"userId"`
	Title  string `json:"title"`
}

// service keeps todos in memory, and honors Idempotency-Key.
type service struct {
	mu    sync.Mutex
	todos []Todo
	byKey map[string]Todo
}

func newService() http.Handler {
	s := &service{todos: []Todo{{ID: 1, UserID: 1, Title: "Buy milk"}}, byKey: map[string]Todo{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /todos/{id}", s.get)
	mux.HandleFunc("GET /todos", s.search)
	mux.HandleFunc("POST /todos", s.create)
	return mux
}

func (s *service) get(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	id, err := strconv.Atoi(r.PathValue("id"))
	if err != nil || id < 1 || id > len(s.todos) {
		http.NotFound(w, r)
		return
	}
	_ = json.NewEncoder(w).Encode(s.todos[id-1])
}

func (s *service) search(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	user := r.FormValue("userId")
	_ = json.NewEncoder(w).Encode(slices.DeleteFunc(slices.Clone(s.todos), func(todo Todo) bool {
		return user != "" && user != strconv.Itoa(todo.UserID)
	}))
}

func (s *service) create(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := r.Header.Get("Idempotency-Key")
	todo, known := s.byKey[key]
	if !known {
		if err := json.NewDecoder(r.Body).Decode(&todo); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		todo.ID = int64(len(s.todos) + 1)
		s.todos = append(s.todos, todo)
		if key != "" {
			s.byKey[key] = todo
		}
	}
	_ = json.NewEncoder(w).Encode(todo)
}
