package main

import "github.com/wasmbus/wasmbus/sdk"

type User struct {
	Name string `json:"name"`
}

func init() {
	sdk.HandleResult("user.welcome", func(c *sdk.Context, user User) (string, error) {
		return "Hello, " + user.Name + "!", nil
	})
}

func main() {}
