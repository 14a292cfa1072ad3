package service;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.PooledByteBufAllocator;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.embedded.EmbeddedChannel;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.zip.Deflater;

/** Leaks whose bytes lie outside the Java heap. Each fault is marked BUG. */
final class OffHeap {
    static class UploadService {
        final Map<Integer, ByteBuffer> staging = new HashMap<>();
    }

    static Object directBuffers() {
        UploadService service = new UploadService();
        byte[] body = Service.noise(256 << 10);
        // BUG: finished uploads are never removed.
        for (int i = 0; i < 600; i++) {
            service.staging.put(i, ByteBuffer.allocateDirect(body.length).put(body));
        }
        return service;
    }

    static class MeterHandler extends ChannelInboundHandlerAdapter {
        long bytes;

        @Override
        public void channelRead(ChannelHandlerContext context, Object message) {
            bytes += ((ByteBuf) message).readableBytes(); // BUG: no release().
        }
    }

    static Object nettyByteBuf() {
        EmbeddedChannel channel = new EmbeddedChannel(new MeterHandler());
        byte[] frame = Service.noise(16 << 10);
        for (int i = 0; i < 9_000; i++) {
            ByteBuf buffer = PooledByteBufAllocator.DEFAULT.directBuffer(frame.length);
            channel.writeInbound(buffer.writeBytes(frame));
        }
        return channel;
    }

    static class Peer {
        final Deflater compressor = new Deflater();
    }

    static class Gateway {
        final List<Peer> peers = new ArrayList<>();
    }

    static Object deflaters() {
        Gateway gateway = new Gateway();
        byte[] message = Service.noise(64 << 10), out = new byte[80 << 10];
        for (int i = 0; i < 700; i++) {
            Peer peer = new Peer();
            peer.compressor.setInput(message);
            peer.compressor.deflate(out, 0, out.length, Deflater.SYNC_FLUSH);
            gateway.peers.add(peer); // BUG: a peer that has gone is neither removed nor ended.
        }
        return gateway;
    }

    static Object threadLeak() throws Exception {
        for (int i = 0; i < 1_000; i++) {
            // BUG: each request makes a pool, and never shuts it down.
            ExecutorService pool = Executors.newFixedThreadPool(1);
            pool.submit(Thread::onSpinWait).get();
        }
        return null;
    }
}
