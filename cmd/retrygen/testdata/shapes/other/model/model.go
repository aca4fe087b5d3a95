package model

type ID int
