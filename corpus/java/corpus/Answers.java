package corpus;

import java.util.StringJoiner;

/** What a scenario planted, as a JSON object of numbers and plain words. */
final class Answers {
    private final StringJoiner members = new StringJoiner(", ", "{", "}");

    Answers put(String key, long value) {
        members.add("\"" + key + "\": " + value);
        return this;
    }

    Answers put(String key, String value) {
        members.add("\"" + key + "\": \"" + value + "\"");
        return this;
    }

    Answers add(Answers more) {
        members.merge(more.members);
        return this;
    }

    @Override
    public String toString() {
        return members.toString();
    }
}
