package kraftwriter_test

import (
	"fmt"
	"log"

	"kraftbridge/kraftwriter"
)

// The directory is one that a stock 4.4.0 controller wrote.
func ExampleReadDirectory() {
	read, err := kraftwriter.ReadDirectory("../testdata/controller-4.4.0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("metadata.version level", int(read.Image.Level()))
	// Output: metadata.version level 33
}
