package main

import (
	"encoding/json"
	"log"
	"os"
)

type order struct {
	N        uint32 `json:"n"`
	Order    string `json:"order"`
	Account  string `json:"account"`
	Currency string `json:"currency"`
	Customer struct {
		Name    string `json:"name"`
		Country string `json:"country"`
		Vip     bool   `json:"vip"`
	} `json:"customer"`
	Lines []struct {
		Sku      string `json:"sku"`
		Quantity int    `json:"quantity"`
		Cents    int    `json:"cents"`
	} `json:"lines"`
	Address string `json:"address"`
}

// throughJSON reads orders from standard input, and sends them again and again through a channel,
// as JSON.
func throughJSON(l load) {
	var orders []order
	for input := json.NewDecoder(os.Stdin); input.More(); {
		var next order
		if err := input.Decode(&next); err != nil {
			log.Fatal(err)
		}
		orders = append(orders, next)
	}
	queue := make(chan []byte, queueEvents)
	timed(l, func() {
		go func() {
			for i := 0; i < int(l.events); i++ {
				text, err := json.Marshal(&orders[i%len(orders)])
				if err != nil {
					log.Fatal(err)
				}
				queue <- text
			}
		}()
		var received order
		for i := 0; i < int(l.events); i++ {
			if json.Unmarshal(<-queue, &received) != nil || received.N != orders[i%len(orders)].N {
				log.Fatal("an order is out of order")
			}
		}
	})
}
