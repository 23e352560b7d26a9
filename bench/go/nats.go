package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"
)

const (
	publishesInFlight = 4000
	messagesPerPull   = 1000
	patience          = time.Minute
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// readMessages reads events that Busway has encoded: each is a line "channel size", then its bytes.
// They are sent repeatedly, so the nats.go baseline does no building, encoding or decoding.
func readMessages(stream string) (messages []nats.Msg) {
	input := bufio.NewReader(os.Stdin)
	for {
		var channel string
		var size int
		if _, err := fmt.Fscanln(input, &channel, &size); err == io.EOF {
			return messages
		}
		data := make([]byte, size)
		must(io.ReadFull(input, data))
		messages = append(messages, nats.Msg{Subject: stream + "." + channel, Data: data})
	}
}

func connect(server string) nats.JetStreamContext {
	return must(must(nats.Connect(server)).JetStream(nats.MaxWait(patience),
		nats.PublishAsyncMaxPending(publishesInFlight),
		nats.PublishAsyncErrHandler(func(_ nats.JetStream, _ *nats.Msg, err error) { panic(err) })))
}

func publishAll(publisher nats.JetStreamContext, messages []nats.Msg, events int64) {
	for i := int64(0); i < events; i++ {
		message := messages[i%int64(len(messages))]
		must(publisher.PublishMsgAsync(&message, nats.MsgId(strconv.FormatInt(i, 10)),
			nats.StallWait(patience)))
	}
	<-publisher.PublishAsyncComplete()
}

func consumeAll(subscription *nats.Subscription, messages []nats.Msg, events int64) {
	var c checker
	for c.seen < events {
		wanted := events - c.seen
		if wanted > messagesPerPull {
			wanted = messagesPerPull
		}
		pulled := must(subscription.Fetch(int(wanted)))
		for _, message := range pulled {
			if message.Header.Get(nats.MsgIdHdr) != strconv.FormatInt(c.seen, 10) ||
				!bytes.Equal(message.Data, messages[c.seen%int64(len(messages))].Data) {
				c.wrong++
			}
			c.seen++
		}
		if last := pulled[len(pulled)-1]; c.seen < events {
			check(last.Ack())
		} else {
			check(last.AckSync())
		}
	}
	c.requireAll(events)
}

// throughNats is tuned as the nats.c baseline is, on a stream with the same settings.
func throughNats(l load) {
	stream := "natsgo-" + nuid.Next()
	messages := readMessages(stream)
	publisher := connect(l.server)
	config := nats.StreamConfig{Name: stream, Subjects: []string{stream + ".>"},
		Storage: nats.FileStorage, Discard: nats.DiscardNew, MaxBytes: 4 << 30, Replicas: 3}
	if _, err := publisher.AddStream(&config); err != nil {
		config.Replicas = 1
		must(publisher.AddStream(&config))
	}
	subscription := must(connect(l.server).PullSubscribe(stream+".>", "s0",
		nats.BindStream(stream), nats.AckAll(), nats.MaxAckPending(20000)))
	timed(l, func() {
		published := make(chan struct{})
		go func() {
			publishAll(publisher, messages, l.events)
			close(published)
		}()
		consumeAll(subscription, messages, l.events)
		<-published
	})
	check(publisher.DeleteStream(stream))
}
