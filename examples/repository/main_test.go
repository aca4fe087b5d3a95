package main

func Example() {
	main()
	// Output:
	// deposit: no answer
	// 500 <nil>
}
