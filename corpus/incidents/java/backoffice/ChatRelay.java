package backoffice;

import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.nio.NioEventLoopGroup;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import java.net.InetAddress;
import java.net.Socket;
import java.net.SocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/**
 * Hang: a handler blocks Netty's event loop until a task finishes that is scheduled on the same
 * loop. Fix: continue with a callback in SignInHandler.channelRead0, instead of join().
 */
public final class ChatRelay {
    public static Object start() throws Exception {
        EventLoopGroup acceptor = new NioEventLoopGroup(1), workers = new NioEventLoopGroup(2);
        SocketAddress address = new ServerBootstrap().group(acceptor, workers)
            .channel(NioServerSocketChannel.class).childHandler(new SignInHandler())
            .bind(InetAddress.getLoopbackAddress(), 0).sync().channel().localAddress();
        List<Socket> clients = new ArrayList<>();
        for (int i = 0; i < 40; i++) {
            Socket client = new Socket();
            client.connect(address);
            client.getOutputStream().write(i);
            clients.add(client);
            Thread.sleep(i < 2 ? 400 : 10);
        }
        Thread.sleep(500);
        return List.of(workers, clients);
    }
}

@ChannelHandler.Sharable
final class SignInHandler extends SimpleChannelInboundHandler<ByteBuf> {
    @Override
    protected void channelRead0(ChannelHandlerContext context, ByteBuf message) {
        boolean known = lookUp(context, message.readByte()).join();
        context.writeAndFlush(context.alloc().buffer(1).writeBoolean(known));
    }

    /** Stands for an asynchronous client that shares the server's event loop. */
    private CompletableFuture<Boolean> lookUp(ChannelHandlerContext context, int user) {
        CompletableFuture<Boolean> answer = new CompletableFuture<>();
        context.executor().schedule(() -> answer.complete(user >= 0), 5, TimeUnit.MILLISECONDS);
        return answer;
    }
}
