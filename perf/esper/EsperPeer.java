import com.espertech.esper.common.client.EPCompiled;
import com.espertech.esper.common.client.EventSender;
import com.espertech.esper.common.client.configuration.Configuration;
import com.espertech.esper.compiler.client.CompilerArguments;
import com.espertech.esper.compiler.client.EPCompilerProvider;
import com.espertech.esper.runtime.client.EPEventService;
import com.espertech.esper.runtime.client.EPRuntime;
import com.espertech.esper.runtime.client.EPRuntimeProvider;
import com.espertech.esper.runtime.client.EPStatement;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.TimeUnit;

/** Times Esper for trawl-perf, whose peer.c writes the input: {@code EsperPeer RULES EVENTS SECONDS RESULT}. */
public final class EsperPeer {
    /** Between passes, so that every window empties. */
    private static final long PAUSE_MICROSECONDS = TimeUnit.DAYS.toMicros(400);
    private static final int LEAST_PASSES = 3;

    private record Event(EventSender sender, long time, Object[] slots) { }

    private record Pass(int events, long notifications, double seconds) { }

    private final EPRuntime runtime;
    private final EPEventService service;
    private final List<Event> events = new ArrayList<>();
    private long notifications;
    private long offset;

    private EsperPeer(Configuration configuration) {
        runtime = EPRuntimeProvider.getDefaultRuntime(configuration);
        service = runtime.getEventService();
        service.advanceTime(0);
    }

    /** Esper calls this for each match. */
    public void update(int ignored) {
        notifications++;
    }

    /** One thread feeds it, so it needs no locks and no timer of its own. */
    private static Configuration configure() {
        Configuration configuration = new Configuration();
        configuration.getCommon().getTimeSource().setTimeUnit(TimeUnit.MICROSECONDS);
        configuration.getCompiler().getByteCode().setAllowSubscriber(true);
        configuration.getCompiler().getExpression().setDivisionByZeroReturnsNull(true);
        configuration.getRuntime().getThreading().setInternalTimerEnabled(false);
        configuration.getRuntime().getThreading().setListenerDispatchPreserveOrder(false);
        configuration.getRuntime().getExecution().setDisableLocking(true);
        return configuration;
    }

    private static double secondsSince(long start) {
        return (System.nanoTime() - start) / 1e9;
    }

    private static Object readSlot(ByteBuffer in) {
        byte kind = in.get();
        long word = in.getLong();
        if (kind == 's') {
            byte[] bytes = new byte[(int) word];
            in.get(bytes);
            return new String(bytes, StandardCharsets.UTF_8);
        }
        return switch (kind) {
            case 'l' -> (Object) word;
            case 'd' -> (Object) Double.longBitsToDouble(word);
            case 'b' -> (Object) (word != 0);
            default -> null;
        };
    }

    private void readEvents(Path path) throws IOException {
        ByteBuffer in = ByteBuffer.wrap(Files.readAllBytes(path)).order(ByteOrder.LITTLE_ENDIAN);
        List<EventSender> senders = new ArrayList<>();
        while (in.hasRemaining()) {
            int type = in.get();
            long time = in.getLong();
            Object[] slots = new Object[in.get()];
            for (int i = 0; i < slots.length; i++) {
                slots[i] = readSlot(in);
            }
            while (senders.size() <= type) {
                senders.add(service.getEventSender("t" + senders.size()));
            }
            events.add(new Event(type < 0 ? null : senders.get(type), time, slots));
        }
    }

    /** The timed region. */
    private Pass feed(int count, double limit) {
        notifications = 0;
        long clock = 0;
        long start = System.nanoTime();
        int fed = 0;
        for (; fed < count && (fed % 64 != 63 || secondsSince(start) < limit); fed++) {
            Event event = events.get(fed);
            if (event.time > clock) {
                clock = event.time;
                service.advanceTime(clock + offset);
            }
            if (event.sender != null) {
                event.sender.sendEvent(event.slots);
            }
        }
        Pass pass = new Pass(fed, notifications, secondsSince(start));
        service.advanceTime(clock + offset + PAUSE_MICROSECONDS);
        offset += 2 * PAUSE_MICROSECONDS;
        return pass;
    }

    /** The earlier passes warm the JIT compiler, and the fastest stands. */
    private Pass fastestPass(double limit) {
        long start = System.nanoTime();
        Pass best = feed(events.size(), limit / LEAST_PASSES);
        for (int passes = 1; passes < LEAST_PASSES || secondsSince(start) + best.seconds < limit; passes++) {
            Pass pass = feed(best.events, Double.POSITIVE_INFINITY);
            if (pass.notifications != best.notifications) {
                throw new IllegalStateException("two passes made different numbers of matches");
            }
            best = pass.seconds < best.seconds ? pass : best;
        }
        return best;
    }

    private static String measure(Path rules, Path events, double limit) throws Exception {
        Configuration configuration = configure();
        EsperPeer peer = new EsperPeer(configuration);
        long start = System.nanoTime();
        CompilerArguments arguments = new CompilerArguments(configuration);
        EPCompiled module = EPCompilerProvider.getCompiler().compile(Files.readString(rules), arguments);
        for (EPStatement statement : peer.runtime.getDeploymentService().deploy(module).getStatements()) {
            if (statement.getEventType().isProperty("n")) {
                statement.setSubscriber(peer);
            }
        }
        double loadSeconds = secondsSince(start);
        peer.readEvents(events);
        Pass pass = peer.fastestPass(limit);
        return String.format(Locale.ROOT, "{\"events\":%d,\"notifications\":%d,\"seconds\":%.9f,\"load_s\":%f}",
                pass.events, pass.notifications, pass.seconds, loadSeconds);
    }

    /** A failure ends in one line, which trawl-perf quotes. */
    public static void main(String[] args) {
        try {
            String result = measure(Path.of(args[0]), Path.of(args[1]), Double.parseDouble(args[2]));
            Files.writeString(Path.of(args[3]), result);
        } catch (Exception failure) {
            System.err.println(failure);
            System.exit(1);
        }
    }
}
