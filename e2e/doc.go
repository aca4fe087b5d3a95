// Package e2e tests the toolkit as a whole. It is a module of its own, so that
// what it needs, such as a browser driver, enters no user's go.mod.
package e2e
