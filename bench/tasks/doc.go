// Package tasks times package tasks against River, on which its durable engines
// are built, and against gocron.
package tasks
